#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>

namespace dart {

/// Where a network runs, and how precisely.
struct Compute {
  at::Device device = at::kCPU;
  bool bfloat16 = false;  ///< for the layers; weights, loss and optimiser stay float32

  [[nodiscard]] std::string describe() const;
};

/// From the settings `device` and `precision`. Also sets LibTorch's threads and allocator. Forecasts take the
/// precision `tf32`: float32, with the tensor cores' shorter products in a GPU's convolutions.
Compute choose_compute(const std::string& device, const std::string& precision, int threads);

/// Throws if the setting `device` asks for CUDA and there is none.
bool uses_cuda(const std::string& device);

/// Of a GPU, in bytes.
size_t free_memory(at::Device device);

/// Until the device has done all that it was given.
void wait_for(at::Device device);

/// Runs `work`. If the GPU's memory runs out, the error gives this advice.
void with_memory_advice(const std::string& advice, const std::function<void()>& work);

/// Runs the layers in its scope in bfloat16, if `compute` says so.
class MixedPrecision {
 public:
  explicit MixedPrecision(const Compute& compute);
  MixedPrecision(const MixedPrecision&) = delete;
  MixedPrecision& operator=(const MixedPrecision&) = delete;
  ~MixedPrecision();

 private:
  at::DeviceType type_;
};

}  // namespace dart
