#include "common/scores/bootstrap.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/core/random.h"

namespace dart {
namespace {

constexpr size_t kMostBlocks = 200;  // more cost memory, and do not sharpen an interval
constexpr double kNormalQuantile = 1.959964;

std::vector<size_t> capped(std::vector<size_t> blocks) {
  const size_t count = blocks.back() + 1;
  for (size_t& block : blocks) block = block * std::min(count, kMostBlocks) / count;
  return blocks;
}

}  // namespace

double student_quantile(size_t freedom) {
  constexpr std::array kFirst{12.706, 4.303, 3.182, 2.776};
  if (freedom <= kFirst.size()) return kFirst.at(freedom - 1);
  // The Cornish-Fisher series.
  const auto n = static_cast<double>(freedom);
  return kNormalQuantile + 2.3723 / n + 2.8225 / (n * n) + 2.5558 / (n * n * n);
}

std::vector<size_t> weather_episodes(const std::vector<Time>& times, std::chrono::hours gap,
                                     std::chrono::hours longest) {
  std::vector<size_t> blocks;
  size_t before = 0;
  for (size_t first = 0, end = 1; first < times.size(); first = end++) {
    while (end < times.size() && times[end] - times[end - 1] <= gap) ++end;
    const size_t parts = std::min<size_t>((times[end - 1] - times[first]) / longest + 1, end - first);
    for (size_t scene = first; scene < end; ++scene)
      blocks.push_back(before + (scene - first) * parts / (end - first));
    before += parts;
  }
  return capped(blocks);
}

std::vector<size_t> consecutive_blocks(size_t scenes) {
  const size_t count = scenes / static_cast<size_t>(std::lround(std::cbrt(scenes)));
  std::vector<size_t> blocks(scenes);
  for (size_t scene = 0; scene < scenes; ++scene) blocks[scene] = scene * count / scenes;
  return capped(blocks);
}

std::vector<double> Bootstrap::counts() const {
  std::vector<double> counts(draws_ * blocks_);
  for (size_t draw = 0; draw < draws_; ++draw) {
    for (size_t pick = 0; pick < blocks_; ++pick) ++counts[draw * blocks_ + hash_of(draw, pick) % blocks_];
  }
  return counts;
}

Interval Bootstrap::interval(double estimate, std::vector<double> draws) const {
  const size_t undefined = std::erase_if(draws, [](double value) { return !std::isfinite(value); });
  if (std::isnan(estimate) || draws.empty() || blocks_ < kFewestBlocks || 9 * undefined > draws.size())
    return {};
  const size_t tail = draws.size() / 40;
  std::ranges::nth_element(draws, draws.begin() + tail);
  const double low = draws[tail];
  std::ranges::nth_element(draws, draws.end() - 1 - tail);
  const double high = draws[draws.size() - 1 - tail];
  const auto count = static_cast<double>(blocks_);
  const double widening = std::sqrt(count / (count - 1)) * student_quantile(blocks_ - 1) / kNormalQuantile;
  return {estimate - widening * std::max(estimate - low, 0.0),
          estimate + widening * std::max(high - estimate, 0.0)};
}

}  // namespace dart
