#pragma once

#include <string>
#include <vector>

#include "common/netcdf/netcdf_file.h"

// Which variables of a NetCDF file say where and when a data variable's maps are.
namespace dart {

/// Each is null where the variable has none.
struct Coordinates {
  const NetcdfVariable* latitude = nullptr;
  const NetcdfVariable* longitude = nullptr;

  // Only for a variable without latitude and longitude axes.
  const NetcdfVariable* y = nullptr;
  const NetcdfVariable* x = nullptr;
  const NetcdfVariable* cell_latitudes = nullptr;  ///< two-dimensional
  const NetcdfVariable* cell_longitudes = nullptr;

  const NetcdfVariable* grid_mapping = nullptr;

  const NetcdfVariable* time = nullptr;  ///< valid; without it, that is the run plus the lead
  const NetcdfVariable* run = nullptr;
  const NetcdfVariable* lead = nullptr;
  bool is_at_start = false;  ///< it has a lead time, which is 0

  const NetcdfVariable* level = nullptr;        ///< of pressure
  const NetcdfVariable* other_level = nullptr;  ///< one height or layer
  const NetcdfVariable* member = nullptr;
  std::string member_dimension;  ///< which may have no coordinate
  const NetcdfVariable* expver = nullptr;

  [[nodiscard]] bool has_times() const { return time != nullptr || run != nullptr; }
  [[nodiscard]] bool is_projected() const { return y != nullptr && grid_mapping != nullptr; }
};

/// Refuses coordinates that can be taken in two ways.
Coordinates find_coordinates(const NetcdfFile& file, const NetcdfVariable& data);

/// Whether it holds the bounds or the places of other variables' cells.
bool is_auxiliary(const NetcdfFile& file, const NetcdfVariable& variable);

std::vector<double> read_levels_hpa(const NetcdfFile& file, const NetcdfVariable& variable);

}  // namespace dart
