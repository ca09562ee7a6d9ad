#pragma once

#include <string_view>
#include <vector>

namespace dart {

/// The parameters of GRIB 2's template 5.42.
struct CcsdsPacking {
  unsigned bits = 0;  ///< 1 to 32
  unsigned block_size = 0;
  unsigned reference_interval = 0;
  unsigned flags = 0;
};

/// The packed numbers at these places; none if the data are corrupt or end early. ecCodes would unpack the
/// whole globe, make doubles of it, and miss an early end.
std::vector<double> unpack_ccsds(std::string_view data, const CcsdsPacking& packing,
                                 const std::vector<size_t>& places);

}  // namespace dart
