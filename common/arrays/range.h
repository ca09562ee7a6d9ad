#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

namespace dart {

/// Of the values that are present. With none, `least` is above `most`.
struct Range {
  float least = INFINITY;
  float most = -INFINITY;
  int64_t missing = 0;

  void merge(const Range& other) {
    *this = {std::min(least, other.least), std::max(most, other.most), missing + other.missing};
  }
};

Range range_of(std::span<const float> values);

}  // namespace dart
