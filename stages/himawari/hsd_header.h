#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/hsd/imager.h"

// The header of Himawari Standard Data. Faults are InputErrors that the caller prefixes with the file's name.
namespace dart {

/// Block 8: how far the image lies from where the projection puts it.
struct NavigationCorrection {
  struct Shift {
    double line;
    double columns;
    double lines;
  };

  ImagePoint centre{};
  double angle = 0;  ///< radians
  std::vector<Shift> shifts;

  [[nodiscard]] bool is_zero() const;
  [[nodiscard]] ImagePoint apply(ImagePoint point) const;
};

struct HsdHeader {
  bool big_endian = false;
  std::string satellite;
  std::string centre;
  std::string file_name;
  Time scan_start;
  size_t header_bytes = 0;
  int columns = 0;
  int lines = 0;  ///< in this file
  Projection projection;
  int band = 0;
  Calibration calibration;
  int segment_count = 1;
  int segment = 1;
  int first_line = 1;
  NavigationCorrection correction;

  [[nodiscard]] size_t line_bytes() const { return size_t{2} * columns; }
  [[nodiscard]] size_t file_bytes() const { return header_bytes + line_bytes() * lines; }
};

constexpr size_t kFirstBlockBytes = 282;

bool starts_like_hsd(std::string_view bytes);

/// The whole header's length, from its first block.
size_t hsd_header_length(std::string_view first_block);

/// Refuses the visible bands, which have no brightness temperature.
HsdHeader parse_hsd_header(std::string_view bytes);

}  // namespace dart
