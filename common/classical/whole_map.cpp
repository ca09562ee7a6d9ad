#include "common/classical/whole_map.h"

#include <algorithm>

namespace dart {

Shape whole_map_shape(const Grid& coarse) {
  constexpr size_t kMostSide = 12;
  return {std::min(coarse.shape()[0], kMostSide), std::min(coarse.shape()[1], kMostSide)};
}

Array whole_map(const Array& inputs, const Grid& coarse) {
  const Shape nodes = coarse.shape();
  const Shape blocks = whole_map_shape(coarse);
  const auto stretch = [&](size_t axis, size_t block) {
    return std::pair(block * nodes[axis] / blocks[axis],
                     ((block + 1) * nodes[axis] + blocks[axis] - 1) / blocks[axis]);
  };
  Array means({inputs.shape[0], blocks[0], blocks[1]}, 0);
  for (size_t block = 0; block < means.values.size(); ++block) {
    const auto map = inputs.plane(block / means.plane_size());
    const auto [top, bottom] = stretch(0, block / blocks[1] % blocks[0]);
    const auto [left, right] = stretch(1, block % blocks[1]);
    for (size_t row = top; row < bottom; ++row) {
      for (size_t column = left; column < right; ++column)
        means.values[block] += map[row * nodes[1] + column];
    }
    means.values[block] /= static_cast<float>((bottom - top) * (right - left));
  }
  return means;
}

}  // namespace dart
