#pragma once

#include <optional>
#include <vector>

#include "common/fields/field.h"
#include "common/netcdf/netcdf_file.h"

// Times, lead times and their bounds, from the numbers of a NetCDF variable.
namespace dart {

using Duration = std::chrono::seconds;

/// Whether these units, in lower case, count from a date.
bool are_time_units(std::string_view units);

/// The length of such a unit, like "hours". 0 for any other.
double seconds_in(std::string_view unit);

/// To the nearest minute; nothing for a fill value.
std::vector<std::optional<Time>> read_times(const NetcdfFile& file, const NetcdfVariable& variable);

/// Whether its units or its name say what a lead time counts.
bool has_lead_units(const NetcdfVariable& variable);

/// To the nearest minute; nothing for a fill value.
std::vector<std::optional<Duration>> read_leads(const NetcdfFile& file, const NetcdfVariable& variable);

/// The two ends of each value of a coordinate, in the coordinate's units unless they have their own.
std::optional<NetcdfVariable> bounds_of(const NetcdfFile& file, const NetcdfVariable& coordinate);

}  // namespace dart
