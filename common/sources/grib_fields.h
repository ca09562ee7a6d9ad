#pragma once

#include <vector>

#include "common/fields/field.h"

namespace dart {

/// Lists the maps in a GRIB 1 or 2 file, in any order and packing. Those wanted must be on a regular grid,
/// or in a projection if the filter takes that.
std::vector<Field> scan_grib(const FieldFile& file, const FieldFilter& filter);

}  // namespace dart
