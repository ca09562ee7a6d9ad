#pragma once

#include "common/kernels/maps.h"

// 3 x 3 convolution on the CPU by Lavin and Gray's F(4 x 4, 3 x 3), which needs a quarter of the
// multiplications. LibTorch's direct kernels already run at the processor's peak, and it has no such one for
// training.
namespace dart {

/// Whether it is the faster way for a 3 x 3 kernel of stride 1 on this input. Outside training, the answer
/// does not depend on the number of scenes.
bool suits_winograd(const at::Tensor& input, int64_t channels, bool is_training);

/// Weights (Co, Ci, 3, 3), in the form that `winograd_infer` takes.
at::Tensor winograd_kernels(const at::Tensor& weight);

/// With those kernels, and no gradient. `bias` may be undefined.
at::Tensor winograd_infer(const at::Tensor& input, const at::Tensor& kernels, const at::Tensor& bias,
                          const Ending& ending);

/// Like conv2d with a padding of 1, with gradients.
at::Tensor winograd_conv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias);

}  // namespace dart
