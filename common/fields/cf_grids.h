#pragma once

#include "common/fields/cf_coordinates.h"
#include "common/fields/field.h"

// The places of a NetCDF variable's cells.
namespace dart {

/// North or east. Float32 values read as the decimals that were meant.
std::vector<double> read_degrees(const NetcdfFile& file, const NetcdfVariable& variable);

/// A grid mapping's WKT, PROJ string or EPSG code. Empty if it has only CF's attributes.
std::string crs_in(const Attributes& mapping);

/// For coordinates that are projected.
ProjectedGrid read_projected_grid(const NetcdfFile& file, const Coordinates& coordinates);

}  // namespace dart
