#pragma once

#include <optional>
#include <vector>

#include "common/fields/field.h"
#include "common/netcdf/netcdf_file.h"

// Which variables of a NetCDF file say where and when a data variable's maps are.
namespace dart {

/// Each is null where the file has none.
struct Coordinates {
  const NetcdfVariable* latitude = nullptr;
  const NetcdfVariable* longitude = nullptr;
  const NetcdfVariable* time = nullptr;
  const NetcdfVariable* run = nullptr;
  const NetcdfVariable* level = nullptr;
  const NetcdfVariable* member = nullptr;
  const NetcdfVariable* expver = nullptr;
  const NetcdfVariable* grid_mapping =
      nullptr;  ///< with y and x, for a variable without latitude and longitude
  const NetcdfVariable* y = nullptr;
  const NetcdfVariable* x = nullptr;
};

Coordinates find_coordinates(const NetcdfFile& file, const NetcdfVariable& data);

/// Float32 values read as the decimals that were meant.
std::vector<double> read_degrees(const NetcdfFile& file, const NetcdfVariable& variable);

/// To the nearest minute; nothing for a fill value.
std::vector<std::optional<Time>> read_times(const NetcdfFile& file, const NetcdfVariable& variable);

/// The period of each time, from its bounds. Empty if it has none.
std::vector<std::optional<Period>> read_periods(const NetcdfFile& file, const NetcdfVariable& time);

/// For coordinates that have a grid mapping.
ProjectedGrid read_projected_grid(const NetcdfFile& file, const Coordinates& coordinates);

/// Whether it holds the bounds or the places of other variables' cells.
bool is_auxiliary(const NetcdfFile& file, const NetcdfVariable& variable);

std::vector<double> read_levels_hpa(const NetcdfFile& file, const NetcdfVariable& variable);

}  // namespace dart
