#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace dart {

/// The parameters of GRIB 2's template 5.42.
struct CcsdsPacking {
  unsigned bits = 0;  ///< 9 to 16
  unsigned block_size = 0;
  unsigned reference_interval = 0;
  unsigned flags = 0;
};

/// The first `count` packed numbers; fewer if the data are corrupt. ecCodes would unpack the whole globe, and
/// make doubles of it.
std::vector<uint16_t> unpack_ccsds(std::string_view data, const CcsdsPacking& packing, size_t count);

}  // namespace dart
