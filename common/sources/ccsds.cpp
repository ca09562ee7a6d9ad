#include "common/sources/ccsds.h"

#include <libaec.h>

#include <algorithm>
#include <bit>

namespace dart {

std::vector<double> unpack_ccsds(std::string_view data, const CcsdsPacking& packing,
                                 const std::vector<size_t>& places) {
  const size_t width = std::bit_ceil((packing.bits + 7) / 8);
  std::vector<unsigned char> bytes((std::ranges::max(places) + 1) * width);
  aec_stream stream{.next_in = reinterpret_cast<const unsigned char*>(data.data()),
                    .avail_in = data.size(),
                    .next_out = bytes.data(),
                    .avail_out = bytes.size(),
                    .bits_per_sample = packing.bits,
                    .block_size = packing.block_size,
                    .rsi = packing.reference_interval,
                    .flags = packing.flags & ~unsigned{AEC_DATA_MSB | AEC_DATA_3BYTE}};
  if (packing.block_size == 0 || packing.reference_interval == 0 || aec_buffer_decode(&stream) != AEC_OK ||
      stream.total_out < bytes.size())
    return {};
  std::vector<double> numbers(places.size());
  for (size_t index = 0; index < places.size(); ++index) {
    for (size_t byte = width; byte-- > 0;)
      numbers[index] = 256 * numbers[index] + bytes[places[index] * width + byte];
  }
  return numbers;
}

}  // namespace dart
