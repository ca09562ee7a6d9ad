#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "common/arrays/array.h"
#include "common/core/time.h"

// Neighbouring scenes share their weather, so the bootstrap draws whole blocks of them.
namespace dart {

/// Each time's block, counting from 0. The times are in order. A gap ends an episode, and a long one is cut
/// into equal parts.
std::vector<size_t> weather_episodes(const std::vector<Time>& times, std::chrono::hours gap,
                                     std::chrono::hours longest);

/// For scenes with no times: runs as long as the cube root of their number.
std::vector<size_t> consecutive_blocks(size_t scenes);

/// The 97.5th percentile of Student's t.
double student_quantile(size_t freedom);

struct Interval {
  double low = kUndefined;
  double high = kUndefined;
};

/// The draws depend on the number of blocks alone, so those of two forecasts of the same scenes are paired.
class Bootstrap {
 public:
  static constexpr size_t kFewestBlocks = 3;

  Bootstrap(size_t blocks, size_t draws) : blocks_(blocks), draws_(blocks < kFewestBlocks ? 0 : draws) {}

  [[nodiscard]] size_t blocks() const { return blocks_; }
  [[nodiscard]] size_t draws() const { return draws_; }

  /// How often each draw holds each block: (draws, blocks).
  [[nodiscard]] std::vector<double> counts() const;

  /// 95%: the percentiles of the draws, moved away from the estimate as Student's t asks for so few blocks.
  /// None if a tenth of the draws are undefined, since the score then rests on one or two blocks.
  [[nodiscard]] Interval interval(double estimate, std::vector<double> draws) const;

 private:
  size_t blocks_;
  size_t draws_;
};

}  // namespace dart
