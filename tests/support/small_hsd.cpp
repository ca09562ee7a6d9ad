#include "tests/support/small_hsd.h"

#include "common/core/file.h"

namespace dart::test {
namespace {

std::string with_counts(const std::string& header, int first_line, int lines, int columns,
                        const CountAt& count_at) {
  std::vector<uint16_t> counts;
  for (int line = first_line; line < first_line + lines; ++line) {
    for (int column = 1; column <= columns; ++column) counts.push_back(count_at(line, column));
  }
  return header + std::string(bytes_of(counts));
}

}  // namespace

std::string disk_segment(const DiskSegment& segment, const CountAt& count_at) {
  return with_counts(hsd_header_bytes(segment), segment.first_line(), segment.lines(), kDiskPixels, count_at);
}

std::string small_hsd(Time slot, const CountAt& count_at) {
  std::string header = hsd_header_bytes({slot});
  put<uint32_t>(header, 74, 2 * kSmallSide * kSmallSide);
  put<uint16_t>(header, 282 + 5, kSmallSide);
  put<uint16_t>(header, 282 + 7, kSmallSide);
  put<float>(header, 332 + 19, 20);
  put<float>(header, 332 + 23, 20);
  return with_counts(header, 1, kSmallSide, kSmallSide, count_at);
}

Grid small_hsd_grid() { return Grid::regular({0.1, -0.1, 140.6, 140.8}, 0.05); }

std::string in_streams(std::string_view bytes, const std::vector<size_t>& lengths) {
  std::string packed;
  for (size_t stream = 0; !bytes.empty(); ++stream) {
    const std::string_view piece = bytes.substr(0, lengths[std::min(stream, lengths.size() - 1)]);
    packed += bzip2_stream(piece);
    bytes.remove_prefix(piece.size());
  }
  return packed;
}

}  // namespace dart::test
