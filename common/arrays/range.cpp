#include "common/arrays/range.h"

#include <limits>

#include "common/core/vectorised.h"

namespace dart {

DART_VECTORISED Range range_of(std::span<const float> values) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  float least = kInfinity;
  float most = -kInfinity;
  int missing = 0;
  const float* data = values.data();
#pragma omp simd reduction(min : least) reduction(max : most) reduction(+ : missing)
  for (size_t index = 0; index < values.size(); ++index) {
    least = data[index] < least ? data[index] : least;
    most = data[index] > most ? data[index] : most;
    missing += std::isnan(data[index]) ? 1 : 0;
  }
  return {least, most, missing};
}

}  // namespace dart
