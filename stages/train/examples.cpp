#include "stages/train/examples.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/scores/contingency.h"

namespace dart {

Examples::Examples(ExampleSource source, std::vector<Time> times, at::Device device, int threads)
    : source_(std::move(source)), times_(std::move(times)), device_(device), threads_(threads) {
  const size_t most_values = device.is_cuda() ? 1'000'000'000 : 8'000'000;
  if (times_.size() * element_count(source_.grids.target.shape()) <= most_values)
    kept_ = read(all(), threads);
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

std::vector<at::Tensor> Examples::batches(const std::vector<int64_t>& order, int batch_size) const {
  return at::tensor(order, at::kLong).to(kept_ ? device_ : at::kCPU).split(batch_size);
}

Batch Examples::batch(const at::Tensor& samples) const {
  if (kept_) return {kept_->coarse.index_select(0, samples), kept_->target.index_select(0, samples)};
  return read(std::span(samples.const_data_ptr<int64_t>(), samples.numel()), 1);
}

Batch Examples::read(std::span<const int64_t> samples, int threads) const {
  const auto& grids = source_.grids;
  const auto stack = [&](const Shape& shape) {
    std::vector<int64_t> sizes{std::ssize(samples)};
    sizes.insert(sizes.end(), shape.begin(), shape.end());
    return at::empty(sizes, at::kFloat);
  };
  const Shape target = grids.target.shape();
  const Batch batch{stack({source_.channels.size(), grids.coarse.shape()[0], grids.coarse.shape()[1]}),
                    stack(target)};
  parallel_for(samples.size(), threads, [&](size_t index) {
    const Time time = times_[samples[index]];
    const Array inputs = read_inputs(source_.folder.coarse(time), grids.coarse_shape(), source_.channels);
    std::ranges::copy(inputs.values, batch.coarse.data_ptr<float>() + index * inputs.values.size());
    std::ranges::copy(source_.quantity.transformed(read_npy(source_.folder.target(time), target)).values,
                      batch.target.data_ptr<float>() + index * element_count(target));
  });
  return {batch.coarse.to(device_), batch.target.to(device_)};
}

}  // namespace dart
