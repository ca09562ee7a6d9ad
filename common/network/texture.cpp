#include "common/network/texture.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>

#include <cmath>
#include <numbers>

#include "common/arrays/noise.h"
#include "common/cuda/layers.h"

namespace dart {
namespace {

at::Tensor cosine_basis(size_t size, at::Device device) {
  const auto count = static_cast<double>(size);
  const at::Tensor index = at::arange(count, at::kDouble);
  const at::Tensor basis =
      index.outer(index.add(0.5)).mul_(std::numbers::pi / count).cos_().mul_(std::sqrt(2 / count));
  basis[0].div_(std::numbers::sqrt2);
  return basis.to(device, at::kFloat);
}

}  // namespace

at::Tensor stream_tensor(const std::vector<uint64_t>& streams, at::Device device) {
  return at::tensor(std::vector<int64_t>(streams.begin(), streams.end()), at::kLong)
      .to(device, at::kLong, true);
}

at::Tensor white_noise(const at::Tensor& streams, const Shape& shape, std::string_view name) {
  std::vector<int64_t> sizes{streams.numel()};
  sizes.append_range(shape);
  at::Tensor noise = streams.new_empty(sizes, at::kFloat);
  if (noise.is_cuda()) {
    cuda::draw_normal(streams, name, noise);
    return noise;
  }
  const size_t count = element_count(shape);
  for (int64_t row = 0; row < streams.numel(); ++row) {
    const uint64_t stream = streams.const_data_ptr<int64_t>()[row];
    draw_normal(name.empty() ? stream : tensor_stream(stream, name), 0,
                {noise.data_ptr<float>() + row * count, count});
  }
  return noise;
}

at::Tensor noise_factors(const at::Tensor& streams, at::IntArrayRef shape, double sigma,
                         std::string_view name) {
  return white_noise(streams, Shape(shape.begin(), shape.end()), name).mul_(sigma).add_(1);
}

Cosines::Cosines(const Shape& shape, at::Device device)
    : rows_(cosine_basis(shape[0], device)), columns_(cosine_basis(shape[1], device)) {}

at::Tensor Cosines::frequencies() const {
  const auto along = [](const at::Tensor& basis) {
    return at::arange(basis.size(0), basis.options()).div_(2 * basis.size(0));
  };
  return along(rows_).unsqueeze(1).hypot(along(columns_));
}

at::Tensor unit_variance(const at::Tensor& amplitudes) {
  return amplitudes.div(amplitudes.square().mean().sqrt());
}

}  // namespace dart
