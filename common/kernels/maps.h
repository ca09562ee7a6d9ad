#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

// What the CPU's kernels share. Maps are float32 (N, C, H, W), stored with their channels last.
namespace dart {

/// What follows a convolution and its normalisation, in this order.
struct Ending {
  at::Tensor added;  ///< may be undefined
  bool relu = false;
};

/// Whether these kernels can take it: float32 on the CPU, outside mixed precision.
bool suits_kernels(const at::Tensor& maps);

/// Stored channels last, and outside autograd. An undefined tensor stays so.
at::Tensor plain_maps(const at::Tensor& maps);

/// Unfilled maps like these, but for their number of channels.
at::Tensor new_maps(const at::Tensor& like, int64_t channels);

/// The same memory as (pixels, channels).
at::Tensor as_rows(const at::Tensor& maps);

/// Null for an undefined tensor.
float* values_of(const at::Tensor& tensor);

/// Cuts 0 to count - 1 into one part for each of LibTorch's threads. A sum over the parts, in their order,
/// is the same every time.
void in_parts(int64_t count, const std::function<void(int64_t part, int64_t first, int64_t end)>& work);
int64_t part_count();

}  // namespace dart
