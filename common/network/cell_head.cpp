#include "common/network/cell_head.h"

#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "common/network/texture.h"

namespace dart {
namespace {

// AdamW moves every parameter at one rate, so these set how fast each part learns. A cell's offset and
// weights have further to go than a kernel's. The dense layer sums thousands of steps in one direction, and
// is slowed as if it had at most this many inputs.
constexpr double kOffsetPace = 8;
constexpr double kWeightPace = 4;
constexpr double kDenseInputs = 200;

/// Gaussian dropout, with the variance that dropping this share would give.
at::Tensor dropped(const at::Tensor& values, double share, const at::Tensor& streams) {
  if (share == 0) return values;
  return values.mul(noise_factors(streams, {values.size(1)}, std::sqrt(share / (1 - share)), "dropout"));
}

}  // namespace

CellHead::CellHead(const ModelCard& card, const at::Tensor& deepest, int64_t parts, int seed,
                   at::Device device, Weights& weights)
    : parts_(parts) {
  const auto rows = std::ssize(card.target_grid.latitudes);
  const auto columns = std::ssize(card.target_grid.longitudes);
  const int64_t count = card.whole_map > 0 ? card.cell_features : 0;
  // The gains, the offsets, and the weights on the features. At 0 they leave the interpolation as it is.
  const int64_t maps = 2 * parts + count;
  weights.parameters["cells.maps"] = at::zeros({maps, rows, columns}, at::kFloat);
  if (!card.static_inputs.empty()) {
    static_maps_ = to_tensor(card.standard_static_maps(), device).flatten(1);
    weights.parameters["cells.static"] = at::zeros({maps, static_maps_.size(0)}, at::kFloat);
  }
  if (card.whole_map == 0) return;
  for (const size_t side : card.coarse_grid.shape())
    blocks_.push_back(std::min<int64_t>(static_cast<int64_t>(side >> card.levels), card.whole_map));
  Layers(weights, Layers::Mode::kCreate, seed)
      .create_dense("cells.features", deepest.size(1) * blocks_[0] * blocks_[1], parts * (1 + count));
}

at::Tensor CellHead::features(const at::Tensor& deepest, const Weights& weights, double dropout,
                              const at::Tensor& streams) const {
  if (blocks_.empty()) return {};
  const at::Tensor map =
      deepest.sizes().slice(2) == blocks_ ? deepest : at::adaptive_avg_pool2d(deepest, blocks_);
  // Channels last, as the map is stored.
  const at::Tensor inputs = dropped(map.permute({0, 2, 3, 1}).flatten(1), dropout, streams);
  return at::linear(inputs, weights.parameters.at("cells.features.weight"),
                    weights.parameters.at("cells.features.bias"))
      .mul_(std::min(kDenseInputs / static_cast<double>(inputs.size(1)), 1.0))
      .unflatten(1, {parts_, -1});
}

at::Tensor CellHead::corrected(const at::Tensor& parts, const at::Tensor& features,
                               const Weights& weights) const {
  at::Tensor maps = weights.parameters.at("cells.maps").flatten(1);
  if (static_maps_.defined()) maps = maps.addmm(weights.parameters.at("cells.static"), static_maps_);
  const std::vector<at::Tensor> kinds = maps.split_with_sizes({parts_, parts_, maps.size(0) - 2 * parts_});
  at::Tensor cells = kinds[1].mul(kOffsetPace).addcmul(parts.flatten(2), kinds[0].add(1));
  if (features.defined()) {
    // The first feature weighs 1 everywhere.
    const at::Tensor all = at::cat({maps.new_ones({1, maps.size(1)}), kinds[2].mul(kWeightPace)});
    cells = cells.flatten(0, 1).addmm(features.flatten(0, 1), all);
  }
  return cells.view_as(parts);
}

}  // namespace dart
