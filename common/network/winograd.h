#pragma once

#include <ATen/core/Tensor.h>

// 3 x 3 convolution on the CPU by Lavin and Gray's F(4 x 4, 3 x 3), which needs a quarter of the
// multiplications. LibTorch's direct kernels already run at the processor's peak, and it has no such one for
// training.
namespace dart {

/// What follows a convolution, in this order.
struct Ending {
  at::Tensor added;  ///< may be undefined
  bool relu = false;
};

/// Whether it is the faster way for a 3 x 3 kernel of stride 1 on this input.
bool suits_winograd(const at::Tensor& input, int64_t channels, bool is_training);

/// (Co, Ci, 3, 3) to (36, Ci, Co).
at::Tensor winograd_kernels(const at::Tensor& weight);

/// With those kernels, and no gradient. `bias` may be undefined.
at::Tensor winograd_infer(const at::Tensor& input, const at::Tensor& kernels, const at::Tensor& bias,
                          const Ending& ending);

/// Like conv2d with a padding of 1, with gradients.
at::Tensor winograd_conv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias);

}  // namespace dart
