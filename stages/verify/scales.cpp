#include "stages/verify/scales.h"

#include <bit>
#include <functional>
#include <ranges>

#include "common/core/vectorised.h"

namespace dart {
namespace {

// Doubling levels are the floats with five bits of mantissa, counted in steps: 0, 1, ... 64, 66, ... 128,
// 132.
constexpr int kPerDoubling = 32;
constexpr int kDoublings = 22;
constexpr int kEachSide = kPerDoubling * (1 + kDoublings);
constexpr float kStepsPerUnit = 0x1p13F;

DART_VECTORISED void even_places(std::span<const float> values, float origin, float per_step, float last,
                                 std::span<float> places) {
  for (size_t index = 0; index < values.size(); ++index) {
    const float place = (values[index] - origin) * per_step;
    const float positive = place > 0 ? place : 0;
    places[index] = positive < last ? positive : last;
  }
}

DART_VECTORISED void doubling_places(std::span<const float> values, float origin, float per_step,
                                     std::span<float> places) {
  for (size_t index = 0; index < values.size(); ++index) {
    const float steps = (values[index] - origin) * per_step;
    const float size = std::abs(steps);
    // A float's bits rise evenly between powers of two, and by 2^23 to each.
    const int bits = std::bit_cast<int>(size) - std::bit_cast<int>(float{kPerDoubling});
    const float away = bits < 0 ? size : kPerDoubling * (1 + static_cast<float>(bits) * 0x1p-23F);
    places[index] = kEachSide + std::copysign(away < kEachSide ? away : kEachSide, steps);
  }
}

}  // namespace

void Survey::add(std::span<const float> map) {
  range.merge(range_of(map));
  seen.resize(map.size());
  const float* const values = map.data();
  char* const flags = seen.data();
  double present = 0;
  double total = 0;
  double squared = 0;
#pragma omp simd reduction(+ : present, total, squared)
  for (size_t pixel = 0; pixel < map.size(); ++pixel) {
    const double value = std::isnan(values[pixel]) ? 0.0F : values[pixel];
    flags[pixel] = static_cast<char>(flags[pixel] | (std::isnan(values[pixel]) ? 0 : 1));
    present += std::isnan(values[pixel]) ? 0.0F : 1.0F;
    total += value;
    squared += value * value;
  }
  count += present;
  sum += total;
  squares += squared;
}

void Survey::merge(const Survey& other) {
  range.merge(other.range);
  count += other.count;
  sum += other.sum;
  squares += other.squares;
  seen.resize(other.seen.size());
  std::ranges::transform(seen, other.seen, seen.begin(), std::bit_or<char>());
}

std::vector<size_t> Survey::candidates(size_t pixels) const {
  auto chosen = std::views::iota(size_t{0}, pixels) | std::ranges::to<std::vector>();
  if (const size_t present = std::ranges::count(seen, 1); present > 0 && 2 * present < pixels)
    std::erase_if(chosen, [&](size_t pixel) { return seen[pixel] == 0; });
  return chosen;
}

Levels Levels::even(float first, float last, float step) {
  Levels levels;
  levels.origin_ = first;
  levels.step_ = step;
  for (int level = 0; level <= static_cast<int>((last - first) / step); ++level)
    levels.values_.push_back(first + static_cast<double>(level) * step);
  return levels;
}

Levels Levels::doubling(float origin, float unit) {
  Levels levels;
  levels.doubling_ = true;
  levels.origin_ = origin;
  levels.step_ = unit / kStepsPerUnit;
  for (int level = -kEachSide; level <= kEachSide; ++level) {
    const int away = std::abs(level);
    const double steps =
        away < kPerDoubling ? away : std::ldexp(kPerDoubling + away % kPerDoubling, away / kPerDoubling - 1);
    levels.values_.push_back(origin + std::copysign(steps, level) * levels.step_);
  }
  return levels;
}

std::vector<float> Levels::places(std::span<const float> values) const {
  std::vector<float> places(values.size());
  if (doubling_) {
    doubling_places(values, origin_, 1 / step_, places);
  } else {
    even_places(values, origin_, 1 / step_, static_cast<float>(size() - 1), places);
  }
  return places;
}

std::vector<size_t> Scales::every_kelvin() {
  return std::views::iota(size_t{120}, size_t{521}) | std::views::stride(4) | std::ranges::to<std::vector>();
}

Scales::Scales(const Survey& survey, double headline) {
  const double centre = survey.count == 0 ? 0 : survey.sum / survey.count;
  // The second is the least that there can be, which rounding might hide.
  const double variance = std::max(survey.squares / survey.count - centre * centre,
                                   survey.width() * survey.width() / (2 * survey.count));
  const double otherwise = headline == 0 ? 1 : std::abs(headline);
  mean = static_cast<float>(centre);
  deviation = static_cast<float>(survey.width() > 0 ? std::sqrt(variance) : otherwise);
  unit = std::exp2(std::round(std::log2(deviation / 16)));
  // An amount such as rain has most of its values at or near 0.
  origin = std::abs(mean) <= 2 * deviation ? 0 : std::round(mean / unit) * unit;

  ranking = distribution = Levels::doubling(origin, unit);
  shown.clear();
  for (size_t level = 0; level < ranking.size(); level += kPerDoubling / 4) {
    const double away = std::abs(ranking[level] - origin);
    if ((away == 0 || away >= unit / 4) && ranking[level] >= survey.range.least &&
        ranking[level] <= survey.range.most)
      shown.push_back(level);
  }
}

}  // namespace dart
