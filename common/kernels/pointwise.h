#pragma once

#include "common/kernels/maps.h"

namespace dart {

/// A 1 x 1 convolution by a matrix (inputs, outputs), with gradients. `bias` may be undefined.
at::Tensor pointwise(const at::Tensor& input, const at::Tensor& matrix, const at::Tensor& bias);

}  // namespace dart
