#pragma once

#include "common/fields/cf_coordinates.h"
#include "common/fields/field.h"

// Whether a NetCDF variable is its quantity at an instant, or a statistic of it.
namespace dart {

struct StatedStatistic {
  Statistic statistic = Statistic::kNone;
  std::string origin;       ///< the attribute that says so
  bool is_monthly = false;  ///< ECMWF's monthly means have no bounds, and bear the first day of their month
};

/// By cell_methods, or else by the GRIB_stepType that cfgrib keeps.
StatedStatistic statistic_over_time(const NetcdfVariable& data, const Coordinates& coordinates);

/// "_ensemble_spread" or "_probability" for a variable that holds that under its quantity's name. Else empty.
std::string_view ensemble_suffix(const NetcdfVariable& data);

}  // namespace dart
