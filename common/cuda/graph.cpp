#include "common/cuda/graph.h"

#ifdef DART_CUDA
#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/StreamGuard.h>

#include <memory>

namespace dart::cuda {

void* current_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

std::function<void()> captured(const std::function<void()>& work) {
  static const c10::cuda::CUDAStream capturing = c10::cuda::getStreamFromPool();
  c10::cuda::CUDACachingAllocator::emptyCache();
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  const c10::StreamGuard on_that_stream(capturing.unwrap());
  // The threads that read batches go on meanwhile.
  graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
  work();
  graph->capture_end();
  return [graph] { graph->replay(); };
}

}  // namespace dart::cuda
#else
#include <stdexcept>

namespace dart::cuda {

void* current_stream() { throw std::logic_error("this build has no CUDA"); }

std::function<void()> captured(const std::function<void()>& /*work*/) {
  throw std::logic_error("this build has no CUDA");
}

}  // namespace dart::cuda
#endif
