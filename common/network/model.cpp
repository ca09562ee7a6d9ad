#include "common/network/model.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/zeros.h>

#include "common/arrays/npy.h"
#include "common/network/dart_architecture.h"

namespace dart {
namespace {

at::Tensor per_channel(const std::vector<double>& values, at::Device device) {
  Array column({values.size(), 1, 1});
  std::ranges::transform(values, column.values.begin(),
                         [](double value) { return static_cast<float>(value); });
  return to_tensor(column, device);
}

}  // namespace

Model::Model(ModelCard card, const Compute& compute, int seed) : card_(std::move(card)), compute_(compute) {
  if (card_.arch != "dart")
    throw InputError("the architecture '{}' is from a later release; upgrade to use it", card_.arch);
  const Interpolator interpolator(card_.coarse_grid, card_.target_grid);
  row_weights_ = to_tensor(interpolator.row_matrix(), compute.device);
  column_weights_ = to_tensor(interpolator.column_matrix(), compute.device).t().contiguous();
  mean_ = per_channel(card_.mean, compute.device);
  deviation_ = per_channel(card_.std, compute.device);
  deviation_.masked_fill_(deviation_.eq(0), 1);  // a constant channel

  Layers layers(weights_, Layers::Mode::kCreate, seed);
  const int64_t side = int64_t{1} << card_.levels;
  run_dart(layers, at::zeros({1, std::ssize(card_.inputs), side, side}, at::kFloat), card_.width,
           card_.levels);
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

at::Tensor Model::parts(const at::Tensor& coarse, Layers::Mode mode) {
  const bool on_coarse_grid = card_.grid == "coarse";
  at::Tensor map = coarse.sub(mean_).div_(deviation_).nan_to_num_(0, 0, 0);
  if (!on_coarse_grid) map = to_target_grid(map);
  {
    const MixedPrecision mixed(compute_);
    Layers layers(weights_, mode);
    map = run_dart(layers, map.contiguous(at::MemoryFormat::ChannelsLast), card_.width, card_.levels);
  }
  map = map.to(at::kFloat);
  return on_coarse_grid ? to_target_grid(map) : map;
}

at::Tensor Model::kelvin(const at::Tensor& coarse) {
  const at::NoGradGuard no_gradients;
  return parts(coarse, Layers::Mode::kInfer).sum(1).mul_(card_.target_std).add_(card_.target_mean);
}

Array read_inputs(const fs::path& coarse, const Shape& shape, const std::vector<size_t>& channels) {
  const NpyFile file(coarse, shape);
  Array inputs({channels.size(), shape[1], shape[2]});
  for (size_t input = 0; input < channels.size(); ++input)
    file.read(channels[input] * inputs.plane_size(), inputs.plane(input));
  return inputs;
}

}  // namespace dart
