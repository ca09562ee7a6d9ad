#include "common/classical/bicubic.h"

#include <algorithm>

#include "common/core/vectorised.h"

namespace dart {

std::vector<Bicubic::Taps> Bicubic::taps_of(const Array& bilinear) {
  std::vector<Taps> all(bilinear.shape[0]);
  const size_t last = bilinear.shape[1] - 1;
  for (size_t point = 0; point < all.size(); ++point) {
    const auto weights = bilinear.plane(point);
    const size_t node =
        std::ranges::find_if(weights, [](float weight) { return weight > 0; }) - weights.begin();
    const float t = 1 - weights[node];
    auto& [nodes, w] = all[point];
    nodes = {std::max<size_t>(node, 1) - 1, node, std::min(node + 1, last), std::min(node + 2, last)};
    w = {-t * (1 - t) * (1 - t) / 2, 1 + t * t * (3 * t - 5) / 2, t * (1 + t * (4 - 3 * t)) / 2,
         -t * t * (1 - t) / 2};
    // A node beyond the edge is twice the edge, less its neighbour.
    if (node == 0) w = {0, w[1] + 2 * w[0], w[2] - w[0], w[3]};
    if (node + 2 > last) w = {w[0], w[1] - w[3], w[2] + 2 * w[3], 0};
  }
  return all;
}

Bicubic::Bicubic(const Grid& from, const Grid& to) {
  const Interpolator bilinear(from, to);
  rows_ = taps_of(bilinear.row_matrix());
  columns_ = taps_of(bilinear.column_matrix());
}

Array Bicubic::widened(const Array& coarse) const {
  Array wide({coarse.shape[0], coarse.shape[1], columns_.size()});
  float* value = wide.values.data();
  for (size_t first = 0; first < coarse.values.size(); first += coarse.shape[2]) {
    const float* source = &coarse.values[first];
    for (const auto& [nodes, w] : columns_)
      *value++ = w[0] * source[nodes[0]] + w[1] * source[nodes[1]] + w[2] * source[nodes[2]] +
                 w[3] * source[nodes[3]];
  }
  return wide;
}

DART_VECTORISED void Bicubic::row(std::span<const float> widened, size_t row, std::span<float> into) const {
  const std::array<size_t, 4> nodes = rows_[row].nodes;
  const std::array<float, 4> w = rows_[row].weights;
  const size_t width = into.size();
#pragma omp simd
  for (size_t column = 0; column < width; ++column) {
    into[column] = w[0] * widened[nodes[0] * width + column] + w[1] * widened[nodes[1] * width + column] +
                   w[2] * widened[nodes[2] * width + column] + w[3] * widened[nodes[3] * width + column];
  }
}

}  // namespace dart
