#pragma once

#include <string>
#include <string_view>

#include "common/hsd/imager.h"

namespace dart {

/// One file of a 2 km full disk.
struct DiskSegment {
  Time slot;
  int satellite = 8;
  int band = 8;
  int number = 1;
  int count = 1;

  [[nodiscard]] int lines() const { return kDiskPixels / count; }
  [[nodiscard]] int first_line() const { return (number - 1) * lines() + 1; }

  /// Its key in a bucket, without .bz2.
  [[nodiscard]] std::string key() const;
};

/// Of a real band 8 file; the synthetic archive uses it for every band.
Calibration synthetic_calibration();

std::string hsd_header_bytes(const DiskSegment& segment);

/// One bzip2 stream.
std::string bzip2_stream(std::string_view bytes);

}  // namespace dart
