#include "stages/synth/disk_painter.h"

#include <algorithm>

#include "common/core/error.h"
#include "common/core/file.h"
#include "common/core/random.h"

namespace dart {
namespace {

constexpr size_t kStreamBytes = 900'000;
constexpr size_t kLineBytes = size_t{2} * kDiskPixels;
constexpr int kBorder = 3;  // pixels

}  // namespace

DiskPainter::DiskPainter(const Box& region, bool busy) : busy_(busy) {
  const Projection disk;
  const Grid nodes =
      Grid::regular(region, std::min(region.north - region.south, region.east - region.west) / 400);
  for (const double latitude : nodes.latitudes) {
    for (const double longitude : nodes.longitudes) {
      const auto point = disk.to_image({latitude, longitude});
      if (!point) throw InputError("the region ({}) is off Himawari's disk", region.describe());
      top_ = std::min(top_, static_cast<int>(point->line) - kBorder);
      bottom_ = std::max(bottom_, static_cast<int>(point->line) + kBorder);
      left_ = std::min(left_, static_cast<int>(point->column) - kBorder);
      right_ = std::max(right_, static_cast<int>(point->column) + kBorder);
    }
  }
  for (int line = top_; line <= bottom_; ++line) {
    for (int column = left_; column <= right_; ++column) {
      auto& point =
          ground_.emplace_back(disk.to_ground({static_cast<double>(column), static_cast<double>(line)}));
      if (point && point->longitude > region.west + 270) point->longitude -= 360;
    }
  }
  const Calibration calibration = synthetic_calibration();
  for (uint16_t count = 0; calibration.kelvin(count) > 0; ++count)
    kelvin_by_count_.push_back(calibration.kelvin(count));
}

bool DiskPainter::shows_region(const DiskSegment& segment) const {
  return segment.first_line() <= bottom_ && segment.first_line() + segment.lines() > top_;
}

uint16_t DiskPainter::count_of(double kelvin) const {
  return static_cast<uint16_t>(std::ranges::lower_bound(kelvin_by_count_, kelvin, std::greater()) -
                               kelvin_by_count_.begin());
}

uint16_t DiskPainter::count_at(int line, int column, const Weather& weather) const {
  if (line >= top_ && line <= bottom_ && column >= left_ && column <= right_) {
    const auto& point = ground_[static_cast<size_t>(line - top_) * (right_ - left_ + 1) + column - left_];
    if (point) return count_of(weather.brightness_k(point->latitude, point->longitude));
  }
  // The error count is two equal bytes, which bzip2 packs at almost no cost.
  if (!busy_) return Calibration().error_count;
  return static_cast<uint16_t>(1700 + 200 * smooth_noise(0, column / 60.0, line / 60.0) +
                               12 * uniform_draw(line, column));
}

std::string DiskPainter::packed_file(const DiskSegment& segment, const Weather& weather) {
  const std::string header = hsd_header_bytes(segment);
  const size_t start = (segment.first_line() - 1) * kLineBytes;
  const size_t end = start + segment.lines() * kLineBytes;
  std::string file;
  // `first` and `last` count bytes of the whole disk. A stream may end in the middle of a pixel.
  for (size_t first = start, last = 0; first < end; first = last) {
    const std::string_view lead = first == start ? header : std::string_view();
    last = std::min(end, first + kStreamBytes - lead.size());
    const auto pack = [&] {
      std::vector<uint16_t> counts((last + 1) / 2 - first / 2);
      for (size_t pixel = first / 2; uint16_t& count : counts) {
        count = count_at(static_cast<int>(pixel / kDiskPixels) + 1, static_cast<int>(pixel % kDiskPixels) + 1,
                         weather);
        ++pixel;
      }
      return bzip2_stream(std::string(lead).append(bytes_of(counts).substr(first % 2, last - first)));
    };
    if (!lead.empty() || (first < bottom_ * kLineBytes && last > (top_ - 1) * kLineBytes)) {
      file += pack();
      continue;
    }
    const std::scoped_lock lock(mutex_);
    std::string& known = unchanging_[{first, last}];
    if (known.empty()) known = pack();
    file += known;
  }
  return file;
}

}  // namespace dart
