#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <vector>

// How work reaches a device. A CPU is shared among threads, and a GPU is fed by one thread that never waits.
namespace dart {

/// A step that is taken again and again with other inputs. A GPU runs it once for each shape of them, and
/// from then on replays it as a CUDA graph. So the step must not read values back, and all that varies must
/// be among its inputs or in tensors that stay in place.
class RepeatedStep {
 public:
  using Inputs = std::vector<at::Tensor>;

  RepeatedStep(at::Device device, std::function<void(const Inputs&)> step)
      : device_(device), step_(std::move(step)) {}

  /// The inputs may be on the host. The first decides the shapes of all.
  void operator()(const Inputs& inputs);

 private:
  struct Recording {
    Inputs inputs;  ///< on the device
    std::function<void()> replay;
  };

  at::Device device_;
  std::function<void(const Inputs&)> step_;
  std::map<std::vector<int64_t>, Recording> recordings_;
};

/// From the numbers of some items to a result with a row for each.
using BatchWork = std::function<at::Tensor(const std::vector<size_t>& items)>;

/// Each item's row, on the host. The CPU takes one item at a time on each thread. A GPU takes batches, and a
/// short one is filled up, so that every item meets the same kernels whatever else is forecast with it.
std::vector<at::Tensor> in_batches(size_t count, size_t gpu_batch, at::Device device, int threads,
                                   const BatchWork& work);

}  // namespace dart
