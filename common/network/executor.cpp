#include "common/network/executor.h"

#include <ATen/DeviceAccelerator.h>

#include <algorithm>

#include "common/core/parallel.h"
#include "common/cuda/graph.h"
#include "common/network/device.h"

namespace dart {
namespace {

/// A graph keeps its temporary tensors for itself, beside those of the steps that run without one. Steps too
/// large for both are long enough to gain nothing from it.
bool has_room_for_graph(at::Device device) {
  const auto used = at::accelerator::getDeviceStats(device.index());
  const int64_t temporary = used.reserved_bytes[0].current - used.allocated_bytes[0].current;
  return std::cmp_greater(free_memory(device), temporary);
}

}  // namespace

void RepeatedStep::operator()(const Inputs& inputs) {
  if (device_.is_cpu()) {
    step_(inputs);
    return;
  }
  const auto [entry, is_new] = recordings_.try_emplace(inputs.front().sizes().vec());
  Recording& recording = entry->second;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (is_new)
      recording.inputs.push_back(inputs[input].new_empty(inputs[input].sizes(), at::device(device_)));
    recording.inputs[input].copy_(inputs[input], true);
  }
  const std::function<void()> plainly = [this, &recording] { step_(recording.inputs); };
  // The first run chooses and loads kernels, which a graph cannot record.
  if (!is_new && !recording.replay)
    recording.replay = has_room_for_graph(device_) ? cuda::captured(plainly) : plainly;
  (is_new ? plainly : recording.replay)();
}

std::vector<at::Tensor> in_batches(size_t count, size_t gpu_batch, at::Device device, int threads,
                                   const BatchWork& work) {
  const size_t batch = device.is_cpu() ? 1 : gpu_batch;
  std::vector<at::Tensor> rows(count);
  parallel_for((count + batch - 1) / batch, device.is_cpu() ? threads : 1, [&](size_t number) {
    const size_t first = number * batch;
    const size_t wanted = std::min(batch, count - first);
    std::vector<size_t> items(batch);
    for (size_t place = 0; place < batch; ++place) items[place] = first + std::min(place, wanted - 1);
    const at::Tensor result = work(items).narrow(0, 0, wanted).to(at::kCPU, at::kFloat, true);
    std::ranges::move(result.unbind(0), &rows[first]);
  });
  wait_for(device);
  return rows;
}

}  // namespace dart
