#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "common/arrays/safetensors.h"

// Between LibTorch's tensors, on any device and in any layout, and our arrays and files.
namespace dart {

using Tensors = std::map<std::string, at::Tensor>;

at::Tensor to_tensor(const Array& array, at::Device device);
Array to_array(const at::Tensor& tensor);

/// Moves the tensors into one flat tensor, which it gives. They keep their values and their layout.
at::Tensor flatten_together(Tensors& tensors);

Safetensors to_safetensors(const Tensors& tensors, std::map<std::string, std::string> metadata);

/// Fills each of `tensors` from the array of the same name and shape.
void load_tensors(const Tensors& tensors, const Safetensors& stored, const fs::path& origin);

}  // namespace dart
