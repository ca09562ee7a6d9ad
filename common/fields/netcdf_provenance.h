#pragma once

#include "common/fields/cf_coordinates.h"

// Where a NetCDF file's data come from, as far as it says.
namespace dart {

/// Of the geostationary satellite that saw them, in degrees east.
std::optional<double> satellite_longitude_of(const NetcdfFile& file, const NetcdfVariable& data,
                                             const Coordinates& coordinates, const std::string& file_name);

/// The institution. Empty if the file names none.
std::string producer_of(const NetcdfFile& file, const NetcdfVariable& data);

}  // namespace dart
