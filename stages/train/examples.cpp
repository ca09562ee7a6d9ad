#include "stages/train/examples.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include <deque>
#include <future>
#include <ranges>

#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/core/text.h"
#include "common/network/device.h"
#include "common/scores/contingency.h"

namespace dart {
namespace {

constexpr size_t kScenesAtOnce = 64;

double room_for_data(at::Device device) {
  if (device.is_cpu()) return 32e6;
  const std::string megabytes = environment("DART_GPU_DATA_MB");
  const double half = static_cast<double>(free_memory(device)) / 2;
  return megabytes.empty() ? half : std::min(half, std::strtod(megabytes.c_str(), nullptr) * 1e6);
}

}  // namespace

Examples::Examples(ExampleSource source, std::vector<Time> times, at::Device device, int threads)
    : source_(std::move(source)), times_(std::move(times)), device_(device), threads_(threads) {
  const Batch one = empty_batch(1, at::kFloat);
  const auto bytes = static_cast<double>(times_.size() * (one.coarse.nbytes() + one.target.nbytes()));
  if (bytes > room_for_data(device)) return;
  kept_ = empty_batch(size(), at::device(device));
  const std::vector<int64_t> samples = all();
  for (const std::span<const int64_t> some : std::span(samples) | std::views::chunk(kScenesAtOnce)) {
    const Batch batch = read(some, threads);
    kept_->coarse.narrow(0, some.front(), std::ssize(some)).copy_(batch.coarse);
    kept_->target.narrow(0, some.front(), std::ssize(some)).copy_(batch.target);
  }
}

std::vector<int64_t> Examples::all() const {
  std::vector<int64_t> samples(times_.size());
  std::iota(samples.begin(), samples.end(), 0);
  return samples;
}

std::vector<double> Examples::event_shares(double threshold) const {
  std::vector<double> shares(times_.size());
  parallel_for(times_.size(), threads_, [&](size_t sample) {
    shares[sample] =
        event_share(read_npy(source_.folder.target(times_[sample]), source_.grids.target.shape()).values,
                    threshold, source_.quantity);
  });
  return shares;
}

std::generator<Batch> Examples::batches(std::vector<int64_t> order, int batch_size) const {
  if (order.empty()) co_return;
  if (kept_) {
    for (const at::Tensor& samples : at::tensor(order, at::kLong).to(device_).split(batch_size))
      co_yield Batch{kept_->coarse.index_select(0, samples), kept_->target.index_select(0, samples)};
    co_return;
  }
  // While a GPU works, the host's threads are free to read ahead.
  const std::launch when = device_.is_cuda() ? std::launch::async : std::launch::deferred;
  std::deque<std::future<Batch>> ahead;
  for (std::span<const int64_t> unread = order; !unread.empty() || !ahead.empty(); ahead.pop_front()) {
    while (!unread.empty() && std::ssize(ahead) < threads_) {
      const std::span samples = unread.first(std::min<size_t>(batch_size, unread.size()));
      ahead.push_back(std::async(when, [this, samples] { return read(samples, 1); }));
      unread = unread.subspan(samples.size());
    }
    // These copies wait for the last step, or pinned batches would pile up behind a slow network.
    const Batch batch = ahead.front().get();
    co_yield Batch{batch.coarse.to(device_), batch.target.to(device_)};
  }
}

Batch Examples::empty_batch(int64_t count, const at::TensorOptions& options) const {
  const auto stack = [&](const Shape& shape) {
    std::vector<int64_t> sizes{count};
    sizes.append_range(shape);
    return at::empty(sizes, options.dtype(at::kFloat));
  };
  const Shape coarse = source_.grids.coarse.shape();
  return {stack({source_.channels.size(), coarse[0], coarse[1]}), stack(source_.grids.target.shape())};
}

Batch Examples::read(std::span<const int64_t> samples, int threads) const {
  const auto& grids = source_.grids;
  const Shape target = grids.target.shape();
  Batch batch = empty_batch(std::ssize(samples), at::TensorOptions().pinned_memory(device_.is_cuda()));
  parallel_for(samples.size(), threads, [&](size_t index) {
    const Time time = times_[samples[index]];
    const Array inputs = read_inputs(source_.folder.coarse(time), grids.coarse_shape(), source_.channels);
    std::ranges::copy(inputs.values, batch.coarse.data_ptr<float>() + index * inputs.values.size());
    std::ranges::copy(source_.quantity.transformed(read_npy(source_.folder.target(time), target)).values,
                      batch.target.data_ptr<float>() + index * element_count(target));
  });
  return batch;
}

}  // namespace dart
