#pragma once

#include <array>
#include <span>

#include "common/arrays/grid.h"

namespace dart {

/// Catmull-Rom interpolation by coordinate, continued linearly past the source's edges.
class Bicubic {
 public:
  Bicubic(const Grid& from, const Grid& to);

  /// The first pass, along the source's few rows: (C, h, w) to (C, h, W).
  [[nodiscard]] Array widened(const Array& coarse) const;

  /// The second pass, for one target row: (h, W) to (W).
  void row(std::span<const float> widened, size_t row, std::span<float> into) const;

 private:
  struct Taps {
    std::array<size_t, 4> nodes{};
    std::array<float, 4> weights{};
  };
  static std::vector<Taps> taps_of(const Array& bilinear);

  std::vector<Taps> rows_;
  std::vector<Taps> columns_;
};

}  // namespace dart
