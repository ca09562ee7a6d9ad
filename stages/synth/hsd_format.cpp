#include "stages/synth/hsd_format.h"

#include <bzlib.h>

#include <cstring>

#include "common/core/error.h"
#include "common/core/file.h"

namespace dart {
namespace {

/// A little-endian header block: its number, its length, the fields in order, and zeros.
template <class Length = uint16_t, class... Fields>
std::string block(uint8_t number, size_t length, const Fields&... fields) {
  std::string bytes;
  const auto append = [&]<class T>(const T& field) {
    if constexpr (std::is_same_v<T, std::string>) {
      bytes += field;
    } else {
      bytes.append(reinterpret_cast<const char*>(&field), sizeof field);
    }
  };
  append(number);
  append(static_cast<Length>(length));
  (append(fields), ...);
  bytes.resize(length);
  return bytes;
}

std::string padded(std::string_view text, size_t size) {
  return std::string(text).append(size - text.size(), '\0');
}

uint8_t u8(int value) { return static_cast<uint8_t>(value); }
uint16_t u16(int value) { return static_cast<uint16_t>(value); }

std::string projection_block(const Projection& disk) {
  const double squashed = (disk.pole_km * disk.pole_km) / (disk.equator_km * disk.equator_km);
  return block(3, 127, disk.sub_longitude, static_cast<uint32_t>(disk.column_factor),
               static_cast<uint32_t>(disk.line_factor), static_cast<float>(disk.column_offset),
               static_cast<float>(disk.line_offset), disk.orbit_km, disk.equator_km, disk.pole_km,
               1 - squashed, squashed, 1 / squashed,
               disk.orbit_km * disk.orbit_km - disk.equator_km * disk.equator_km);
}

std::string calibration_block(int band, const Calibration& ir) {
  return block(5, 147, u16(band), ir.wavelength_um, u16(11), ir.error_count, ir.outside_count, ir.gain,
               ir.offset, ir.c0, ir.c1, ir.c2, -ir.c0 / ir.c1, 1 / ir.c1, -ir.c2, ir.light_speed, ir.planck,
               ir.boltzmann);
}

}  // namespace

std::string DiskSegment::key() const {
  return fmt::format("{}{:02}{:02}.DAT", full_disk_prefix(satellite, slot, band), number, count);
}

Calibration synthetic_calibration() {
  return {.wavelength_um = 6.2429,
          .gain = -0.004786268337,
          .offset = 9.572536675,
          .c0 = -1.661817735,
          .c1 = 1.008333173,
          .c2 = -8.211718e-6};
}

std::string hsd_header_bytes(const DiskSegment& segment) {
  const Projection disk;
  const double start = static_cast<double>((segment.slot - kJulianEpoch).count() + 20) / 86400;
  const double end = start + 9.0 / 1440;
  const std::string later_blocks =
      block(2, 50, u16(16), u16(kDiskPixels), u16(segment.lines())) + projection_block(disk) +
      block(4, 139, start, disk.sub_longitude, 0.0, disk.orbit_km, disk.sub_longitude, 0.0) +
      calibration_block(segment.band, synthetic_calibration()) + block(6, 259) +
      block(7, 47, u8(segment.count), u8(segment.number), u16(segment.first_line())) +
      block(8, 81, 0.0F, 0.0F, 0.0, u16(2), u16(1), 0.0F, 0.0F, u16(kDiskPixels)) +
      block(9, 65, u16(2), u16(segment.first_line()), start, u16(segment.first_line() + segment.lines() - 1),
            end) +
      block<uint32_t>(10, 47) + block(11, 259);
  constexpr size_t kFirstLength = 282;
  const Civil at = civil(segment.slot);
  return block(1, kFirstLength, u16(11), u8(0), padded(fmt::format("Himawari-{}", segment.satellite), 16),
               padded(kSyntheticCentre, 16), padded("FLDK", 6), u16(100 * at.hour + at.minute), start, end,
               end, static_cast<uint32_t>(kFirstLength + later_blocks.size()),
               static_cast<uint32_t>(2 * kDiskPixels * segment.lines()), uint32_t{0}, padded("1.3", 32),
               padded(fs::path(segment.key()).filename().string(), 128)) +
         later_blocks;
}

std::string bzip2_stream(std::string_view bytes) {
  std::string packed(bytes.size() + bytes.size() / 100 + 600, '\0');
  auto size = static_cast<unsigned>(packed.size());
  // The library does not write to its input.
  if (BZ2_bzBuffToBuffCompress(packed.data(), &size, const_cast<char*>(bytes.data()), bytes.size(), 9, 0,
                               0) != BZ_OK) {
    throw Error("bzip2 failed");
  }
  return packed.substr(0, size);
}

}  // namespace dart
