#include "common/network/layers.h"

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include <cmath>

#include "common/core/random.h"
#include "common/network/texture.h"

namespace dart {
namespace {

// Of batch normalisation.
constexpr double kMomentum = 0.1;
constexpr double kEpsilon = 1e-5;

}  // namespace

int64_t Weights::parameter_count() const {
  int64_t count = 0;
  for (const auto& [name, tensor] : parameters) count += tensor.numel();
  return count;
}

Tensors Weights::all() const {
  Tensors both = parameters;
  both.insert(buffers.begin(), buffers.end());
  return both;
}

const at::Tensor& Layers::drawn(const std::string& name, at::IntArrayRef shape, int64_t fan_in) {
  if (mode_ != Mode::kCreate) return weights_.parameters.at(name);
  // By hash, so that a seed gives the same weights with every version of LibTorch and on every device.
  const at::Tensor tensor = at::empty(shape, at::kFloat);
  const uint64_t stream = hash_of(seed_, hash_text(name));
  const double bound = 1 / std::sqrt(fan_in);
  const std::span values(tensor.data_ptr<float>(), tensor.numel());
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = static_cast<float>(bound * (2 * uniform_draw(stream + index) - 1));
  }
  return weights_.parameters[name] = tensor;
}

const at::Tensor& Layers::filled(Tensors& among, const std::string& name, int64_t size, float value) {
  return mode_ == Mode::kCreate ? among[name] = at::full({size}, value, at::kFloat) : among.at(name);
}

at::Tensor Layers::conv(const std::string& name, const at::Tensor& input, int64_t channels, int64_t kernel,
                        ConvOptions options) {
  const int64_t fan_in = input.size(1) * kernel * kernel;
  const at::Tensor& weight = drawn(name + ".weight", {channels, input.size(1), kernel, kernel}, fan_in);
  const at::Tensor bias = options.bias ? drawn(name + ".bias", {channels}, fan_in) : at::Tensor();
  const at::Tensor map = kernel == 3 && options.stride == 1 && suits_winograd(input, channels, true)
                             ? winograd_conv(input, weight, bias)
                             : at::conv2d(input, weight, bias, options.stride, kernel / 2);
  return marks_.defined() ? map.add(std::exchange(marks_, at::Tensor())) : map;
}

const Weights::Folded& Layers::folded(const std::string& conv_name, const std::string& norm_name,
                                      bool by_winograd) {
  const std::scoped_lock lock(weights_.folding);
  Weights::Folded& made = weights_.folded[conv_name];
  if (made.weight.defined()) return made;
  const Tensors& parameters = weights_.parameters;
  const at::Tensor gain = weights_.buffers.at(norm_name + ".running_var")
                              .add(kEpsilon)
                              .rsqrt_()
                              .mul_(parameters.at(norm_name + ".weight"));
  made.bias =
      parameters.at(norm_name + ".bias").addcmul(gain, weights_.buffers.at(norm_name + ".running_mean"), -1);
  if (parameters.contains(conv_name + ".bias")) made.bias.addcmul_(gain, parameters.at(conv_name + ".bias"));
  made.weight = parameters.at(conv_name + ".weight").mul(gain.view({-1, 1, 1, 1}));
  if (by_winograd) made.weight = winograd_kernels(made.weight);
  return made;
}

at::Tensor Layers::conv_norm(const std::string& conv_name, const std::string& norm_name,
                             const at::Tensor& input, int64_t channels, int64_t kernel, const Ending& ending,
                             ConvOptions options) {
  at::Tensor map;
  if (mode_ == Mode::kFrozen) {
    const bool by_winograd = kernel == 3 && options.stride == 1 && suits_winograd(input, channels, false);
    const auto& [weight, bias] = folded(conv_name, norm_name, by_winograd);
    if (by_winograd) return winograd_infer(input, weight, bias, ending);
    map = at::conv2d(input, weight, bias, options.stride, kernel / 2);
  } else {
    map = batch_norm(norm_name, conv(conv_name, input, channels, kernel, options));
  }
  if (ending.added.defined()) map.add_(ending.added);
  return ending.relu ? map.relu_() : map;
}

at::Tensor Layers::upsample(const std::string& name, const at::Tensor& input, int64_t channels,
                            int64_t kernel) {
  const int64_t fan_in = channels * kernel * kernel;
  return at::conv_transpose2d(input,
                              drawn(name + ".weight", {input.size(1), channels, kernel, kernel}, fan_in),
                              drawn(name + ".bias", {channels}, fan_in), 2, kernel / 2 - 1);
}

at::Tensor Layers::batch_norm(const std::string& name, const at::Tensor& input) {
  const int64_t channels = input.size(1);
  return at::batch_norm(input, filled(weights_.parameters, name + ".weight", channels, 1),
                        filled(weights_.parameters, name + ".bias", channels, 0),
                        filled(weights_.buffers, name + ".running_mean", channels, 0),
                        filled(weights_.buffers, name + ".running_var", channels, 1), mode_ == Mode::kTrain,
                        kMomentum, kEpsilon, true);
}

at::Tensor Layers::disturbed(int level, const at::Tensor& map) const {
  if (level >= disturbance_.reach) return map;
  const at::Tensor noise = white_noise({hash_of(disturbance_.stream, level)},
                                       Shape(map.sizes().begin() + 1, map.sizes().end()), map.device());
  return map.mul(noise.mul_(disturbance_.sigma).add_(1));
}

at::Tensor resized(const at::Tensor& map, const at::Tensor& like) {
  const at::IntArrayRef size = like.sizes().slice(2);
  return map.sizes().slice(2) == size ? map : at::upsample_bilinear2d(map, size, false);
}

}  // namespace dart
