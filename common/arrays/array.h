#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace dart {

constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();
constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

using Shape = std::vector<size_t>;

inline size_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
}

inline bool all_finite(std::span<const float> values) {
  int faults = 0;
  for (const float value : values) faults |= std::isfinite(value) ? 0 : 1;
  return faults == 0;
}

/// Row-major float32 in physical units, with NaN for missing. Rows of a map run north to south.
struct Array {
  Shape shape;
  std::vector<float> values;

  Array() = default;
  explicit Array(Shape extents, float fill = kMissing)
      : shape(std::move(extents)), values(element_count(shape), fill) {}

  /// The values at one index of the first axis.
  [[nodiscard]] std::span<float> plane(size_t index) {
    return std::span(values).subspan(index * plane_size(), plane_size());
  }
  [[nodiscard]] std::span<const float> plane(size_t index) const {
    return std::span(values).subspan(index * plane_size(), plane_size());
  }
  [[nodiscard]] size_t plane_size() const { return values.size() / shape[0]; }
};

}  // namespace dart
