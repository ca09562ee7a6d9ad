#include "common/kernels/products.h"

#include <ATen/native/CPUBlas.h>

namespace dart {

at::Tensor in_panels(const at::Tensor& matrices) {
  constexpr int64_t kWidth = 32;
  const int64_t columns = matrices.size(-1);
  return matrices.unflatten(-1, {-1, columns % kWidth == 0 ? kWidth : columns})
      .transpose(-3, -2)
      .contiguous();
}

Panels Panels::of(const at::Tensor& panels, int64_t matrix) {
  const int64_t count = panels.size(-3);
  const int64_t depth = panels.size(-2);
  const int64_t width = panels.size(-1);
  return {panels.const_data_ptr<float>() + matrix * count * depth * width, count, depth, width, width};
}

void multiply(int64_t rows, Rows left, const Panels& right, Rows product, bool adds) {
  for (int64_t panel = 0; panel < right.count; ++panel) {
    at::native::cpublas::brgemm(rows, right.width, right.depth, left.stride, right.stride, product.stride,
                                adds, left.values, right.values + panel * right.depth * right.width,
                                product.values + panel * right.width, false);
  }
}

}  // namespace dart
