#include "stages/himawari/hsd_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

constexpr int kBlocks = 11;
constexpr size_t kLongestHeader = 500'000;    // real ones have under 25,000 bytes
constexpr int kMostPixels = 2 * kDiskPixels;  // along a side

/// Reads fields by offset, never past the block's end.
struct Block {
  std::string_view bytes;
  bool big_endian = false;

  [[nodiscard]] std::string_view field(size_t offset, size_t size) const {
    if (offset + size > bytes.size()) throw InputError("its header is cut short or corrupt");
    return bytes.substr(offset, size);
  }

  template <class T>
  [[nodiscard]] T get(size_t offset) const {
    std::array<char, sizeof(T)> raw{};
    std::ranges::copy(field(offset, sizeof(T)), raw.begin());
    if (big_endian) std::ranges::reverse(raw);
    return std::bit_cast<T>(raw);
  }

  template <class T>
  [[nodiscard]] double within(size_t offset, double least, double most, std::string_view what) const {
    const auto value = static_cast<double>(get<T>(offset));
    if (value >= least && value <= most) return value;
    throw InputError("its header gives {} as {:g}, outside {:g} to {:g}", what, value, least, most);
  }

  template <class T>
  [[nodiscard]] int count(size_t offset, int least, int most, std::string_view what) const {
    return static_cast<int>(within<T>(offset, least, most, what));
  }

  [[nodiscard]] std::string text(size_t offset, size_t size) const {
    const std::string_view padded = field(offset, size);
    return excerpt(trim(padded.substr(0, padded.find('\0'))), size);
  }
};

Block from_start(std::string_view bytes) {
  if (!starts_like_hsd(bytes)) throw InputError("it is not Himawari Standard Data");
  return {bytes, bytes[1] == 1};
}

/// By number, from 1. Walked by their own lengths, which vary.
std::array<Block, kBlocks + 1> split_blocks(std::string_view bytes) {
  std::array<Block, kBlocks + 1> blocks;
  Block rest = from_start(bytes);
  for (int number = 1; number <= kBlocks; ++number) {
    if (rest.get<uint8_t>(0) != number) throw InputError("block {} of its header is corrupt", number);
    const size_t length = number == 10 ? rest.get<uint32_t>(1) : rest.get<uint16_t>(1);
    blocks.at(number) = {rest.field(0, length), rest.big_endian};
    rest.bytes.remove_prefix(length);
  }
  if (!rest.bytes.empty()) throw InputError("the blocks of its header do not add up to the header's length");
  return blocks;
}

Projection read_projection(const Block& block) {
  return {.sub_longitude = block.within<double>(3, -360, 360, "the satellite's longitude"),
          .column_factor = block.within<uint32_t>(11, 1e6, 1e8, "the column factor"),
          .line_factor = block.within<uint32_t>(15, 1e6, 1e8, "the line factor"),
          .column_offset = block.within<float>(19, -1e5, 1e5, "the column offset"),
          .line_offset = block.within<float>(23, -1e5, 1e5, "the line offset"),
          .orbit_km = block.within<double>(27, 42000, 42400, "the orbit's radius"),
          .equator_km = block.within<double>(35, 6300, 6400, "the equatorial radius"),
          .pole_km = block.within<double>(43, 6300, 6400, "the polar radius")};
}

Calibration read_calibration(const Block& block) {
  return {.wavelength_um = block.within<double>(5, 3, 15, "the wavelength"),
          .error_count = block.get<uint16_t>(15),
          .outside_count = block.get<uint16_t>(17),
          .gain = block.within<double>(19, -1, 1, "the gain"),
          .offset = block.within<double>(27, -100, 100, "the radiance offset"),
          .c0 = block.within<double>(35, -50, 50, "c0"),
          .c1 = block.within<double>(43, 0.5, 2, "c1"),
          .c2 = block.within<double>(51, -0.01, 0.01, "c2"),
          .light_speed = block.within<double>(83, 2.99e8, 3.01e8, "the speed of light"),
          .planck = block.within<double>(91, 6.6e-34, 6.7e-34, "Planck's constant"),
          .boltzmann = block.within<double>(99, 1.37e-23, 1.39e-23, "Boltzmann's constant")};
}

NavigationCorrection read_correction(const Block& block) {
  NavigationCorrection correction;
  correction.angle = 1e-6 * block.within<double>(11, -1e5, 1e5, "the rotation");
  if (correction.angle != 0) {
    correction.centre = {block.within<float>(3, -1e5, 1e5, "the rotation's column"),
                         block.within<float>(7, -1e5, 1e5, "the rotation's line")};
  }
  const size_t count = block.get<uint16_t>(19);
  for (size_t at = 21; count >= 2 && at < 21 + 10 * count; at += 10) {
    correction.shifts.push_back({static_cast<double>(block.get<uint16_t>(at)),
                                 block.within<float>(at + 2, -1000, 1000, "a column shift"),
                                 block.within<float>(at + 6, -1000, 1000, "a line shift")});
  }
  std::ranges::stable_sort(correction.shifts, {}, &NavigationCorrection::Shift::line);
  return correction;
}

}  // namespace

bool NavigationCorrection::is_zero() const {
  return angle == 0 &&
         std::ranges::all_of(shifts, [](const Shift& by) { return by.columns == 0 && by.lines == 0; });
}

ImagePoint NavigationCorrection::apply(ImagePoint point) const {
  if (!shifts.empty()) {
    const double line = std::clamp(std::floor(point.line + 0.5), shifts.front().line, shifts.back().line);
    const auto after = std::ranges::lower_bound(shifts, line, {}, &Shift::line);
    const auto before = after->line == line ? after : after - 1;
    const double weight = before == after ? 0 : (line - before->line) / (after->line - before->line);
    point.column -= std::lerp(before->columns, after->columns, weight);
    point.line -= std::lerp(before->lines, after->lines, weight);
  }
  if (angle == 0) return point;
  const double across = point.column - centre.column;
  const double down = point.line - centre.line;
  return {centre.column + across * std::cos(angle) + down * std::sin(angle),
          centre.line + down * std::cos(angle) - across * std::sin(angle)};
}

bool starts_like_hsd(std::string_view bytes) {
  // Block number 1, then its length of 282 in either byte order.
  return bytes.starts_with("\x01\x1A\x01") || bytes.starts_with("\x01\x01\x1A");
}

size_t hsd_header_length(std::string_view first_block) {
  return from_start(first_block).count<uint32_t>(70, kFirstBlockBytes, kLongestHeader, "its own length");
}

HsdHeader parse_hsd_header(std::string_view bytes) {
  const auto blocks = split_blocks(bytes);
  HsdHeader header;
  header.band = blocks[5].count<uint16_t>(3, 1, 16, "the band");
  if (header.band < 7) {
    throw InputError("it holds band {}, and only bands 7 to 16 have a brightness temperature", header.band);
  }
  header.big_endian = blocks[1].get<uint8_t>(5) == 1;
  header.satellite = blocks[1].text(6, 16);
  header.centre = blocks[1].text(22, 16);
  const double start_days = blocks[1].within<double>(46, 0, 1e6, "the scan's start");
  header.scan_start = kJulianEpoch + std::chrono::seconds{std::llround(start_days * 86400)};
  header.file_name = blocks[1].text(114, 128);
  header.header_bytes = bytes.size();

  if (blocks[2].get<uint16_t>(3) != 16 || blocks[2].get<uint8_t>(9) != 0) {
    throw InputError("its pixels are not plain 16-bit counts");
  }
  header.columns = blocks[2].count<uint16_t>(5, 1, kMostPixels, "the number of columns");
  header.lines = blocks[2].count<uint16_t>(7, 1, kMostPixels, "the number of lines");
  if (blocks[1].get<uint32_t>(74) != header.line_bytes() * header.lines) {
    throw InputError("its header gives {} bytes of data for {} x {} pixels", blocks[1].get<uint32_t>(74),
                     header.lines, header.columns);
  }
  header.projection = read_projection(blocks[3]);
  header.calibration = read_calibration(blocks[5]);
  header.segment_count = blocks[7].count<uint8_t>(3, 1, 99, "the number of segments");
  header.segment = blocks[7].count<uint8_t>(4, 1, header.segment_count, "the segment");
  header.first_line = blocks[7].count<uint16_t>(5, 1, kMostPixels, "the first line");
  header.correction = read_correction(blocks[8]);
  return header;
}

}  // namespace dart
