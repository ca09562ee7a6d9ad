#include "stages/normalize/moments.h"

#include <algorithm>
#include <cmath>

#include "common/arrays/array.h"
#include "common/core/vectorised.h"

namespace dart {

DART_VECTORISED Moments Moments::of(std::span<const float> values) {
  // Sums about one of the values do not cancel, so one pass is enough.
  const auto first = std::ranges::find_if(values, [](float value) { return !std::isnan(value); });
  if (first == values.end()) return {};
  const double shift = *first;
  // Explicit lanes, so that the order of the sums is the same on every CPU.
  constexpr size_t kLanes = 4;
  using Doubles [[gnu::vector_size(kLanes * sizeof(double))]] = double;
  Doubles counts{};
  Doubles sums{};
  Doubles squares{};
  const auto add = [&](float a, float b, float c, float d) __attribute__((always_inline)) {
    const Doubles offsets = Doubles{a, b, c, d} - shift;
    const auto present = offsets * offsets >= 0;  // not NaN
    const Doubles kept = present ? offsets : Doubles{};
    counts += present ? Doubles{} + 1 : Doubles{};
    sums += kept;
    squares += kept * kept;
  };
  for (; values.size() >= kLanes; values = values.subspan(kLanes))
    add(values[0], values[1], values[2], values[3]);
  for (const float value : values) add(value, kMissing, kMissing, kMissing);
  const auto total = [](const Doubles& lanes) { return lanes[0] + lanes[1] + lanes[2] + lanes[3]; };
  const double count = total(counts);
  const double sum = total(sums);
  return {count, shift + sum / count, std::max(0.0, total(squares) - sum * sum / count)};
}

void Moments::merge(const Moments& other) {
  if (other.count == 0) return;
  const double step = other.mean - mean;
  const double share = other.count / (count + other.count);
  squared_deviations += other.squared_deviations + step * step * count * share;
  mean += step * share;
  count += other.count;
}

double Moments::deviation() const { return std::sqrt(squared_deviations / count); }

}  // namespace dart
