#pragma once

#include <ATen/core/Tensor.h>

// Small matrix products on one thread, by oneDNN's generated kernels. BLAS would copy both factors first.
namespace dart {

/// Matrices (..., K, N), cut into panels of columns that stay in the cache: (..., N / width, K, width).
at::Tensor in_panels(const at::Tensor& matrices);

/// A matrix whose rows lie `stride` values apart.
struct Rows {
  float* values;
  int64_t stride;
};

/// One matrix of `in_panels`.
struct Panels {
  const float* values;
  int64_t count;
  int64_t depth;
  int64_t width;
  int64_t stride;  ///< between a panel's rows

  static Panels of(const at::Tensor& panels, int64_t matrix = 0);
};

/// Sets `rows` rows of `product` to left x right, or adds that to them.
void multiply(int64_t rows, Rows left, const Panels& right, Rows product, bool adds = false);

}  // namespace dart
