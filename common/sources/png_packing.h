#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dart {

/// The packed numbers of GRIB 2's template 5.41 at these points, for a depth of whole bytes. It holds one row
/// at a time and stops after the last point, where ecCodes would make doubles of a whole continent.
std::vector<double> unpack_png(std::string_view data, const std::vector<size_t>& points,
                               const std::string& origin);

}  // namespace dart
