#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

namespace dart {

/// From the gradient of an output to that of each input. It is called once at most.
using Backward = std::function<std::vector<at::Tensor>(const at::Tensor& gradient)>;

/// Enters `output`, which was made outside autograd, into it. Inputs may be undefined. Works on any device.
at::Tensor differentiable(const at::Tensor& output, const std::vector<at::Tensor>& inputs, Backward backward);

}  // namespace dart
