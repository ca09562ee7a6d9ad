#pragma once

#include <functional>

// All that needs CUDA's headers. With the CPU's LibTorch nothing calls it.
namespace dart::cuda {

/// LibTorch's, for this thread.
void* current_stream();

/// Records the launches of `work` as a CUDA graph, without running them, and gives a function that runs them.
/// The graph keeps the memory of its temporary tensors.
std::function<void()> captured(const std::function<void()>& work);

}  // namespace dart::cuda
