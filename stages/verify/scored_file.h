#pragma once

#include "common/arrays/npy.h"
#include "common/fields/netcdf_maps.h"
#include "stages/verify/paired_files.h"

namespace dart {

/// A file of forecasts or of observations, NPY or NetCDF, as a list of scenes.
struct ScoredFile {
  struct Scene {
    FieldKey key;                ///< of its first member
    std::vector<Shape> members;  ///< the first cell of each
  };

  fs::path path;
  std::shared_ptr<const NpyFile> npy;

  // The rest is for NetCDF.
  std::shared_ptr<const NetcdfFile> netcdf;
  const NetcdfVariable* data = nullptr;
  Coordinates coordinates;
  FieldSource source;
  MapAxes axes{};
  std::vector<Scene> scenes;  ///< in the file's order
  Cut cut;                    ///< the order in which its rows and columns are read

  enum class Role : char { kForecast, kObserved };

  /// Reads `variable` if the file has it. Otherwise it reads the one that is named for the `quantity` or for
  /// a preset, or its only gridded one. Of a forecast that is NAME_members where there is such a variable,
  /// since NAME in our own forecast.nc is only the first member.
  ScoredFile(const fs::path& path, Role role, const std::string& variable, const std::string& quantity);

  [[nodiscard]] const Shape& shape() const { return npy ? npy->shape() : data->shape; }
  [[nodiscard]] Shape map_shape() const { return {shape()[axes.row], shape()[axes.column]}; }
  [[nodiscard]] size_t scene_count() const;

  /// Its scenes as they stand.
  [[nodiscard]] SceneStack stack() &&;

 private:
  void check_lead_is_known() const;
  void check_size() const;
  void choose_axes();
  void list_scenes();
};

}  // namespace dart
