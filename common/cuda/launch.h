#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <string>

namespace dart::cuda {

/// A kernel of kernels.cu, for maps of one type, and how many blocks of 256 threads run it.
struct Launch {
  std::string kernel;
  at::ScalarType type;
  int64_t blocks_x;
  int64_t blocks_y = 1;

  /// Queues it on LibTorch's current stream. Each argument must have the size that the kernel declares.
  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    std::array<void*, sizeof...(Arguments)> addresses{static_cast<void*>(&arguments)...};
    queue(addresses.data());
  }

 private:
  void queue(void** arguments) const;
};

/// Null for an undefined tensor.
inline void* address(const at::Tensor& tensor) { return tensor.defined() ? tensor.data_ptr() : nullptr; }

/// The GPU's streaming multiprocessors.
int64_t multiprocessors();

}  // namespace dart::cuda
