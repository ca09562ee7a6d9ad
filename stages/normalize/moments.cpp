#include "stages/normalize/moments.h"

#include <algorithm>
#include <cmath>

namespace dart {

Moments Moments::of(std::span<const float> values) {
  // Sums about one of the values do not cancel, so one pass is enough.
  const auto first = std::ranges::find_if(values, [](float value) { return !std::isnan(value); });
  if (first == values.end()) return {};
  const float shift = *first;
  const float* data = values.data();
  int count = 0;
  double sum = 0;
  double squares = 0;
#pragma omp simd reduction(+ : count, sum, squares) simdlen(8)
  for (size_t index = 0; index < values.size(); ++index) {
    const bool present = !std::isnan(data[index]);
    const double offset = static_cast<double>(present ? data[index] : shift) - shift;
    count += present ? 1 : 0;
    sum += offset;
    squares += offset * offset;
  }
  return {static_cast<double>(count), shift + sum / count, std::max(0.0, squares - sum * sum / count)};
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
