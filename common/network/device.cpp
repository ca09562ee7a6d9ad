#include "common/network/device.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/network/allocator.h"

namespace dart {

std::string Compute::describe() const {
  const std::string where =
      device.is_cuda() ? "CUDA" : fmt::format("the CPU with {} threads", at::get_num_threads());
  return where + (bfloat16 ? ", in mixed bfloat16" : ", in float32");
}

bool uses_cuda(const std::string& device) {
  // A job that was given a GPU would otherwise hold it for days while it crawls on the CPU.
  const bool given_gpu = !environment("SLURM_JOB_GPUS").empty() || !environment("SLURM_STEP_GPUS").empty();
  const bool available = device != "cpu" && at::hasCUDA();
  if (!available && (device == "cuda" || (device == "auto" && given_gpu))) {
    throw InputError(
        "device: {}, but CUDA cannot be used: there is no GPU or driver, or this build has the CPU's "
        "LibTorch. "
        "Build with `make build CUDA=1`, or set device: cpu",
        device == "cuda" ? "cuda" : "this Slurm job has a GPU");
  }
  return available;
}

Compute choose_compute(const std::string& device, const std::string& precision, int threads) {
  at::set_num_threads(threads);
  allocate_tensors_plainly();
  if (!uses_cuda(device)) return {at::kCPU, precision == "bfloat16"};
  at::globalContext().lazyInitDevice(at::kCUDA);
  at::globalContext().setAllowTF32CuDNN(precision != "float32");
  // This hook tells whether the GPU is Ampere or later, without CUDA's headers.
  const bool has_bfloat16 = at::detail::getCUDAHooks().supportsBFloat16ConvolutionWithCuDNNv8();
  if (precision == "bfloat16" && !has_bfloat16)
    throw InputError("precision: bfloat16 needs a GPU of the Ampere generation or later; use auto");
  return {at::Device(at::kCUDA, 0), precision == "bfloat16" || (precision == "auto" && has_bfloat16)};
}

size_t free_memory(at::Device device) { return at::accelerator::getMemoryInfo(device.index()).first; }

void wait_for(at::Device device) {
  if (device.is_cuda()) at::accelerator::synchronizeDevice(device.index());
}

void with_memory_advice(const std::string& advice, const std::function<void()>& work) {
  try {
    work();
  } catch (const c10::OutOfMemoryError&) {
    throw Error("the GPU has too little free memory; {}", advice);
  }
}

MixedPrecision::MixedPrecision(const Compute& compute) : type_(compute.device.type()) {
  at::autocast::set_autocast_dtype(type_, at::kBFloat16);
  at::autocast::set_autocast_enabled(type_, compute.bfloat16);
}

MixedPrecision::~MixedPrecision() {
  at::autocast::set_autocast_enabled(type_, false);
  at::autocast::clear_cache();  // its copies of the weights go stale with the next step
}

}  // namespace dart
