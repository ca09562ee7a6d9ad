#include "common/network/tensors.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>

#include <algorithm>

#include "common/core/error.h"

namespace dart {

at::Tensor to_tensor(const Array& array, at::Device device) {
  const at::Tensor tensor =
      at::empty(std::vector<int64_t>(array.shape.begin(), array.shape.end()), at::kFloat);
  std::ranges::copy(array.values, tensor.data_ptr<float>());
  return tensor.to(device, at::kFloat, true);
}

Array to_array(const at::Tensor& tensor) {
  const at::Tensor plain = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
  Array array;
  array.shape.assign(plain.sizes().begin(), plain.sizes().end());
  array.values.assign(plain.data_ptr<float>(), plain.data_ptr<float>() + plain.numel());
  return array;
}

at::Tensor flatten_together(Tensors& tensors) {
  // Convolution kernels are faster on, and some insist on, aligned weights.
  const auto aligned = [](const at::Tensor& tensor) { return (tensor.numel() + 63) / 64 * 64; };
  int64_t size = 0;
  for (const auto& [name, tensor] : tensors) size += aligned(tensor);
  at::Tensor flat = tensors.begin()->second.new_zeros({size});
  for (int64_t offset = 0; auto& [name, tensor] : tensors) {
    tensor = flat.as_strided(tensor.sizes(), tensor.strides(), offset).copy_(tensor).variable_data();
    offset += aligned(tensor);
  }
  return flat;
}

Safetensors to_safetensors(const Tensors& tensors, std::map<std::string, std::string> metadata) {
  Safetensors file{{}, std::move(metadata)};
  for (const auto& [name, tensor] : tensors) file.arrays[name] = to_array(tensor);
  return file;
}

void load_tensors(const Tensors& tensors, const Safetensors& stored, const fs::path& origin) {
  const at::NoGradGuard no_gradients;
  for (const auto& [name, tensor] : tensors) {
    const auto found = stored.arrays.find(name);
    if (found == stored.arrays.end() ||
        found->second.shape != Shape(tensor.sizes().begin(), tensor.sizes().end())) {
      throw InputError("{} has no '{}' of the shape that the model needs; rerun dart-train", origin, name);
    }
    tensor.copy_(to_tensor(found->second, at::kCPU));
  }
}

}  // namespace dart
