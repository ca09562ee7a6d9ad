#include "common/network/layers.h"

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include <cmath>

#include "common/core/random.h"
#include "common/cuda/layers.h"
#include "common/kernels/pointwise.h"
#include "common/kernels/rejoin.h"
#include "common/kernels/winograd.h"
#include "common/network/texture.h"

namespace dart {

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

std::pair<at::Tensor, at::Tensor> Layers::kernels(const std::string& name, at::IntArrayRef shape,
                                                  int64_t channels, bool has_bias) {
  const int64_t fan_in = shape[1] * shape[2] * shape[3];
  return {drawn(name + ".weight", shape, fan_in),
          has_bias ? drawn(name + ".bias", {channels}, fan_in) : at::Tensor()};
}

Normalisation Layers::normalisation(const std::string& name, int64_t channels) {
  return {filled(weights_.parameters, name + ".weight", channels, 1),
          filled(weights_.parameters, name + ".bias", channels, 0),
          filled(weights_.buffers, name + ".running_mean", channels, 0),
          filled(weights_.buffers, name + ".running_var", channels, 1)};
}

at::Tensor Layers::convolve(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                            int64_t stride) {
  const int64_t kernel = weight.size(2);
  at::Tensor map;
  if (mode_ == Mode::kCreate) {  // only the shape matters
    map = input.new_zeros(
        {1, weight.size(0), (input.size(2) - 1) / stride + 1, (input.size(3) - 1) / stride + 1});
  } else if (kernel == 1 && stride == 1 && suits_kernels(input)) {
    map = pointwise(input, weight.flatten(1).t(), bias);
  } else if (kernel == 3 && stride == 1 && suits_winograd(input, weight.size(0), true)) {
    map = winograd_conv(input, weight, bias);
  } else {
    map = at::conv2d(input, weight, bias, stride, kernel / 2);
  }
  return marks_.defined() ? map.add(std::exchange(marks_, at::Tensor())) : map;
}

at::Tensor Layers::conv(const std::string& name, const at::Tensor& input, int64_t channels, int64_t kernel,
                        ConvOptions options) {
  const auto [weight, bias] =
      kernels(name, {channels, input.size(1), kernel, kernel}, channels, options.bias);
  return convolve(input, weight, bias, options.stride);
}

const Weights::Folded& Layers::folded(const std::string& conv_name, const Normalisation& norm,
                                      bool by_winograd) {
  const std::scoped_lock lock(weights_.folding);
  Weights::Folded& made = weights_.folded[conv_name];
  if (made.weight.defined()) return made;
  const Tensors& parameters = weights_.parameters;
  const at::Tensor gain = norm.running_variance.add(Normalisation::kEpsilon).rsqrt_().mul_(norm.gain);
  made.bias = norm.shift.addcmul(gain, norm.running_mean, -1);
  if (parameters.contains(conv_name + ".bias")) made.bias.addcmul_(gain, parameters.at(conv_name + ".bias"));
  made.weight = parameters.at(conv_name + ".weight").mul(gain.view({-1, 1, 1, 1}));
  if (by_winograd) made.weight = winograd_kernels(made.weight);
  return made;
}

at::Tensor Layers::conv_norm(const std::string& conv_name, const std::string& norm_name,
                             const at::Tensor& input, int64_t channels, int64_t kernel, const Ending& ending,
                             ConvOptions options) {
  const auto [weight, bias] =
      kernels(conv_name, {channels, input.size(1), kernel, kernel}, channels, options.bias);
  const Normalisation norm = normalisation(norm_name, channels);
  if (mode_ == Mode::kTrain && suits_kernels(input))
    return normalised_batch(convolve(input, weight, {}, options.stride), bias, norm, ending);
  if (cuda::suits_layers(input, channels)) {
    const auto fused = mode_ == Mode::kTrain ? cuda::normalised_batch : cuda::normalised;
    return fused(convolve(input, weight, {}, options.stride), bias, norm, ending);
  }
  at::Tensor map;
  if (mode_ == Mode::kFrozen) {
    const bool by_winograd = kernel == 3 && options.stride == 1 && suits_winograd(input, channels, false);
    const Weights::Folded& both = folded(conv_name, norm, by_winograd);
    if (by_winograd) return winograd_infer(input, both.weight, both.bias, ending);
    map = convolve(input, both.weight, both.bias, options.stride);
  } else {
    map = at::batch_norm(convolve(input, weight, bias, options.stride), norm.gain, norm.shift,
                         norm.running_mean, norm.running_variance, mode_ == Mode::kTrain,
                         Normalisation::kMomentum, Normalisation::kEpsilon, true);
  }
  if (ending.added.defined()) map.add_(ending.added);
  return ending.relu ? map.relu_() : map;
}

at::Tensor Layers::upsample(const std::string& name, const at::Tensor& input, int64_t channels,
                            int64_t kernel) {
  const auto [weight, bias] = kernels(name, {input.size(1), channels, kernel, kernel}, channels, true);
  return at::conv_transpose2d(input, weight, bias, 2, kernel / 2 - 1);
}

at::Tensor Layers::rejoin(const std::string& name, const at::Tensor& input, const at::Tensor& skip) {
  const int64_t channels = skip.size(1);
  const bool on_gpu = cuda::suits_layers(input, channels);
  if (!on_gpu && !suits_kernels(input))
    return at::cat({resized(upsample(name, input, channels, 2), skip), skip}, 1);
  const auto [weight, bias] = kernels(name, {input.size(1), channels, 2, 2}, channels, true);
  const at::Tensor matrix = weight.permute({0, 2, 3, 1}).flatten(1);
  return on_gpu ? cuda::rejoined(input, matrix, bias, skip)
                : rejoined(pointwise(input, matrix, bias.repeat(4)), skip);
}

void Layers::create_dense(const std::string& name, int64_t inputs, int64_t outputs) {
  drawn(name + ".weight", {outputs, inputs}, inputs);
  drawn(name + ".bias", {outputs}, inputs);
}

at::Tensor Layers::disturbed(int level, const at::Tensor& map) {
  at::Tensor result = map;
  if (level < disturbance_.reach) {
    const at::Tensor streams = stream_tensor({hash_of(disturbance_.stream, level)}, map.device());
    result = map.mul(noise_factors(streams, map.sizes().slice(1), disturbance_.sigma));
  }
  if (level == 0) deepest_ = result;
  return result;
}

at::Tensor max_pooled(const at::Tensor& map) {
  return cuda::suits_layers(map, map.size(1)) ? cuda::max_pooled(map) : at::max_pool2d(map, 2);
}

at::Tensor resized(const at::Tensor& map, const at::Tensor& like) {
  const at::IntArrayRef size = like.sizes().slice(2);
  return map.sizes().slice(2) == size ? map : at::upsample_bilinear2d(map, size, false);
}

}  // namespace dart
