#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/arrays/grid.h"
#include "common/arrays/target.h"
#include "common/core/file.h"
#include "common/core/time.h"

// The NetCDF artifacts of era5/, himawari/ and observations/, each written and read here.
namespace dart {

struct Predictor {
  std::string name;
  std::string units;
  std::string long_name;
  Array values;  ///< (time, latitude, longitude), or one map in StaticFields
  bool is_static = false;
};

struct StaticFields {
  Grid grid;
  std::vector<Predictor> predictors;
};

struct Era5Month {
  Grid grid;
  std::vector<Time> times;
  std::vector<bool> preliminary;  ///< for each time
  std::vector<Predictor> predictors;
  std::string comment;
  size_t members = 1;    ///< with more, an axis after time
  std::string producer;  ///< empty where the sources do not say
};

struct Scene {
  Grid grid;
  Time time;
  int band = 0;          ///< 0 for a scene of dart-observe
  std::string platform;  ///< empty where the source does not say
  std::string comment;
  Array map;  ///< (latitude, longitude)
  Target quantity;
  int period_minutes = 0;                     ///< of a total, where its source says
  std::optional<double> satellite_longitude;  ///< in degrees east, where its source says
  std::string producer;

  [[nodiscard]] size_t missing_pixels() const;

  /// Of the pixels outside a mask of this many, which are missing in every scene.
  [[nodiscard]] double missing_share(size_t masked = 0) const;
};

double missing_share(size_t missing, size_t masked, size_t pixels);

/// Finds the pixels that are missing in every scene, such as the sea in a product of rain gauges.
class MaskFinder {
 public:
  /// Safe from any thread.
  void add(const Array& map);
  [[nodiscard]] size_t masked() const;

 private:
  std::mutex mutex_;
  std::vector<char> seen_;
};

std::string netcdf_bytes(const Era5Month& month);
std::string netcdf_bytes(const StaticFields& fields);
std::string netcdf_bytes(const Scene& scene);

/// Without the predictors' values.
Era5Month read_era5_outline(const fs::path& path);

/// The named predictors at one of the month's times: (C, h, w), or (members, C, h, w).
Array read_era5_step(const fs::path& path, const std::vector<std::string>& names, size_t step);

/// The named ones, as (S, H, W).
Array read_static_fields(const fs::path& path, const std::vector<std::string>& names, const Grid& grid);

Scene read_scene(const fs::path& path);

}  // namespace dart
