#pragma once

#include "common/kernels/maps.h"

namespace dart {

/// The rest of a 2 x 2 transposed convolution, a bilinear resize to the size of `skip`, and the concatenation
/// with it, in one pass and with gradients. Each pixel of `squares` holds the four that it becomes, row by
/// row: (N, 4 C, h, w).
at::Tensor rejoined(const at::Tensor& squares, const at::Tensor& skip);

}  // namespace dart
