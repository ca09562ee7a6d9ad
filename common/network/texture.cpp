#include "common/network/texture.h"

#include <ATen/ops/arange.h>

#include <cmath>
#include <numbers>

#include "common/arrays/noise.h"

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

at::Tensor white_noise(const std::vector<uint64_t>& streams, const Shape& shape, at::Device device) {
  Shape whole = shape;
  whole.insert(whole.begin(), streams.size());
  Array noise(whole);
  for (size_t index = 0; index < streams.size(); ++index) draw_normal(streams[index], 0, noise.plane(index));
  return to_tensor(noise, device);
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
