#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "common/fields/gridded_artifacts.h"
#include "stages/himawari/hsd_file.h"

namespace dart {

/// Opens one segment, by its number from 1, or throws a BadImage.
using OpenSegment = std::function<std::unique_ptr<HsdFile>(int)>;

/// Takes HSD images to the target grid, by the nearest pixel. Safe from any thread.
class HsdSampler {
 public:
  /// A region with a larger share than `most_hidden` behind the Earth's limb is refused.
  HsdSampler(Grid grid, double most_hidden) : grid_(std::move(grid)), most_hidden_(most_hidden) {}

  /// Which of a full disk's `count` segments hold the region's lines, widened by `slack` lines.
  std::vector<int> segments(int count, int slack = 0);

  /// Opens only the segments that it needs. Nothing if the image does not reach the region.
  std::optional<Scene> sample(HsdName name, const OpenSegment& open, int threads);

 private:
  struct Lookup {
    Projection projection;
    std::vector<ImagePoint> points;  ///< of each node; far outside the image if behind the limb
    double first_line = 1e9;
    double last_line = -1e9;
  };

  std::shared_ptr<const Lookup> lookup(const Projection& projection);

  Grid grid_;
  double most_hidden_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const Lookup>> recent_;
};

}  // namespace dart
