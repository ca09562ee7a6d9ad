#pragma once

#include "common/network/layers.h"

namespace dart {

/// DART on normalised inputs (N, C, H, W). Gives (N, 2, H, W): the background, then the extreme residual.
at::Tensor run_dart(Layers& layers, const at::Tensor& inputs, int width, int levels);

}  // namespace dart
