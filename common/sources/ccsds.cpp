#include "common/sources/ccsds.h"

#include <libaec.h>

#include <bit>

namespace dart {

std::vector<uint16_t> unpack_ccsds(std::string_view data, const CcsdsPacking& packing, size_t count) {
  std::vector<uint16_t> numbers(count);
  aec_stream stream{.next_in = reinterpret_cast<const unsigned char*>(data.data()),
                    .avail_in = data.size(),
                    .next_out = reinterpret_cast<unsigned char*>(numbers.data()),
                    .avail_out = count * sizeof(uint16_t),
                    .bits_per_sample = packing.bits,
                    .block_size = packing.block_size,
                    .rsi = packing.reference_interval,
                    .flags = std::endian::native == std::endian::big
                                 ? packing.flags | AEC_DATA_MSB
                                 : packing.flags & ~unsigned{AEC_DATA_MSB}};
  numbers.resize(aec_buffer_decode(&stream) == AEC_OK ? stream.total_out / sizeof(uint16_t) : 0);
  return numbers;
}

}  // namespace dart
