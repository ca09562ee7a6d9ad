#include "common/network/model.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <ATen/ops/tensor.h>

#include <ranges>

#include "common/network/architectures.h"

namespace dart {
namespace {

constexpr double kDepartureGain = 3;

at::Tensor per_channel(const std::vector<double>& values, at::Device device) {
  Array column({values.size(), 1, 1});
  std::ranges::transform(values, column.values.begin(),
                         [](double value) { return static_cast<float>(value); });
  return to_tensor(column, device);
}

at::Tensor mirrored(at::Tensor maps, const at::Tensor& mirrors) {
  for (int64_t axis = 0; mirrors.defined() && axis < 2; ++axis)
    maps = maps.flip(2 + axis).where(mirrors.select(1, axis).gt(0).view({-1, 1, 1, 1}), maps);
  return maps;
}

}  // namespace

Model::Model(ModelCard card, const Compute& compute, int seed) : card_(std::move(card)), compute_(compute) {
  const Interpolator interpolator(card_.coarse_grid, card_.target_grid);
  row_weights_ = to_tensor(interpolator.row_matrix(), compute.device);
  column_weights_ = to_tensor(interpolator.column_matrix(), compute.device).t().contiguous();
  mean_ = per_channel(card_.mean, compute.device);
  deviation_ = per_channel(card_.std, compute.device);
  deviation_.masked_fill_(deviation_.eq(0), 1);  // a constant channel

  Layers layers(weights_, Layers::Mode::kCreate, seed);
  const int64_t side = int64_t{1} << card_.levels;
  const auto channels = static_cast<int64_t>(card_.inputs.size() * (card_.whole_map > 0 ? 2 : 1) +
                                             (card_.probabilistic ? StochasticHead::kNoiseChannels : 0));
  const int64_t parts = run_network(layers, at::zeros({1, channels, side, side}, at::kFloat), card_).size(1);
  if (card_.cell_features > 0) cells_.emplace(card_, layers.deepest(), parts, seed, compute.device, weights_);
  if (card_.grid == "target" && !card_.static_inputs.empty()) {
    static_maps_ = to_tensor(card_.standard_static_maps(), compute.device).unsqueeze(0);
    static_places_ = at::tensor(card_.static_places() | std::ranges::to<std::vector<int64_t>>(), at::kLong)
                         .to(compute.device);
  }
  if (card_.probabilistic) head_.emplace(card_.target_grid.shape(), card_.quantity, compute.device, weights_);
  for (Tensors* tensors : {&weights_.parameters, &weights_.buffers}) {
    for (auto& [name, tensor] : *tensors) {
      tensor = tensor.to(compute.device);
      if (tensor.dim() == 4) tensor = tensor.contiguous(at::MemoryFormat::ChannelsLast);
    }
  }
}

at::Tensor Model::to_target_grid(const at::Tensor& coarse) const {
  return row_weights_.matmul(coarse.matmul(column_weights_));
}

at::Tensor Model::parts(const at::Tensor& coarse, Layers::Mode mode, const Chance& chance) {
  const bool on_coarse_grid = card_.grid == "coarse";
  at::Tensor map = coarse.sub(mean_).div_(deviation_).nan_to_num_(0, 0, 0);
  // A day's gradients are small beside the seasons, so they get channels of their own.
  if (card_.whole_map > 0) map = at::cat({map, map.sub(map.mean({2, 3}, true)).mul_(kDepartureGain)}, 1);
  if (head_) {
    const Shape shape = card_.coarse_grid.shape();
    const Shape noise{StochasticHead::kNoiseChannels, shape[0], shape[1]};
    map = at::cat({map, white_noise(chance.streams, noise, "noise inputs")}, 1);
  }
  if (!on_coarse_grid) map = to_target_grid(map);
  if (static_maps_.defined())
    map.index_copy_(1, static_places_, static_maps_.expand({map.size(0), -1, -1, -1}));
  at::Tensor deepest;
  {
    const MixedPrecision mixed(compute_);
    Layers layers(weights_, mode, 0, chance.disturbance);
    if (chance.mirrors.defined())
      layers.mark_next(chance.mirrors.matmul(chance.mirror_marks).unsqueeze(2).unsqueeze(3));
    map = mirrored(
        run_network(layers, mirrored(map, chance.mirrors).contiguous(at::MemoryFormat::ChannelsLast), card_),
        chance.mirrors);
    if (card_.whole_map > 0) deepest = mirrored(layers.deepest(), chance.mirrors).to(at::kFloat);
  }
  map = map.to(at::kFloat);
  if (on_coarse_grid) map = to_target_grid(map);
  if (cells_)
    map = cells_->corrected(map, cells_->features(deepest, weights_, chance.dropout, chance.dropout_streams),
                            weights_);
  return head_ ? head_->members(map, chance.streams, weights_) : map;
}

at::Tensor Model::transformed(const at::Tensor& coarse, const Chance& chance) {
  const at::NoGradGuard no_gradients;
  at::Tensor values = parts(coarse, resting_mode(), chance).mul_(card_.target_std);
  values.select(1, 0).add_(card_.target_mean);
  return values;
}

}  // namespace dart
