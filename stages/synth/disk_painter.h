#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "stages/synth/hsd_format.h"
#include "stages/synth/weather.h"

namespace dart {

/// Writes full-disk files whose pixels show the weather over a region. Safe from any thread.
class DiskPainter {
 public:
  /// Elsewhere the disk is empty or, with `busy`, holds a fixed texture that costs as much to decode as real
  /// cloud.
  DiskPainter(const Box& region, bool busy);

  /// Whether the region has any line in it.
  [[nodiscard]] bool shows_region(const DiskSegment& segment) const;

  /// As NOAA serves it: bzip2, in streams of 900,000 bytes.
  std::string packed_file(const DiskSegment& segment, const Weather& weather);

 private:
  [[nodiscard]] uint16_t count_of(double kelvin) const;
  [[nodiscard]] uint16_t count_at(int line, int column, const Weather& weather) const;

  bool busy_;
  int top_ = kDiskPixels;  ///< the window of pixels around the region, ends included
  int bottom_ = 1;
  int left_ = kDiskPixels;
  int right_ = 1;
  std::vector<std::optional<GroundPoint>> ground_;  ///< of each pixel in the window
  std::vector<double> kelvin_by_count_;             ///< falling
  std::mutex mutex_;
  std::map<std::pair<size_t, size_t>, std::string>
      unchanging_;  ///< streams outside the window, by their pixels
};

}  // namespace dart
