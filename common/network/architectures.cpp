#include "common/network/architectures.h"

#include <algorithm>

#include "common/network/dart_architecture.h"

// The four single-decoder networks of the DART paper's architecture study.
namespace dart {
namespace {

std::string numbered(const std::string& name, size_t number) { return name + "." + std::to_string(number); }

at::Tensor conv_norm_relu(Layers& layers, const std::string& name, const at::Tensor& input, int64_t channels,
                          int64_t kernel = 3) {
  return layers.conv_norm(name + ".conv", name + ".bn", input, channels, kernel, {.relu = true});
}

at::Tensor double_block(Layers& layers, const std::string& name, const at::Tensor& input, int64_t channels) {
  return conv_norm_relu(layers, name + ".1", conv_norm_relu(layers, name + ".0", input, channels), channels);
}

at::Tensor identity_blocks(Layers& layers, const std::string& name, at::Tensor map, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    const std::string block = numbered(name, index);
    const at::Tensor path = layers.conv_norm(block + ".conv1", block + ".bn1", map, map.size(1), 3,
                                             {.relu = true}, {.bias = false});
    map = layers.conv_norm(block + ".conv2", block + ".bn2", path, map.size(1), 3, {map, true},
                           {.bias = false});
  }
  return map;
}

/// By channel, then by position.
at::Tensor attention(Layers& layers, const std::string& name, const at::Tensor& input) {
  const int64_t channels = input.size(1);
  const at::Tensor narrow =
      layers.conv(name + ".squeeze", input.mean({2, 3}, true), std::max<int64_t>(channels / 16, 1), 1)
          .relu_();
  const at::Tensor map = input.mul(layers.conv(name + ".expand", narrow, channels, 1).sigmoid_());
  return map.mul(layers.conv(name + ".position", map, 1, 7).sigmoid_());
}

at::Tensor head(Layers& layers, const at::Tensor& map) {
  return layers.conv("decoder.head.1",
                     conv_norm_relu(layers, "decoder.head.0", map, std::max<int64_t>(map.size(1) / 2, 1)), 1,
                     1);
}

at::Tensor run_unet(Layers& layers, at::Tensor map, int64_t width, size_t levels, bool attends) {
  std::vector<at::Tensor> skips;
  for (size_t level = 0; level <= levels; ++level) {
    if (level > 0) map = layers.conv(numbered("encoder.down", level - 1), map, map.size(1), 3, {.stride = 2});
    map = skips.emplace_back(double_block(layers, numbered("encoder.block", level), map, width << level));
  }
  map = double_block(layers, "bottleneck.block", map, map.size(1));
  map = layers.disturbed(0, attends ? attention(layers, "bottleneck.attention", map) : map);
  skips.back() = layers.disturbed(1, skips.back());
  for (size_t level = 0; level <= levels; ++level) {
    const at::Tensor& skip = skips[levels - level];
    map = double_block(layers, numbered("decoder.block", level),
                       layers.rejoin(numbered("decoder.up", level), map, skip), skip.size(1));
  }
  return head(layers, map);
}

at::Tensor run_resnet_unet(Layers& layers, const at::Tensor& inputs, int64_t width, size_t levels) {
  std::vector<at::Tensor> skips;
  at::Tensor map = layers.conv("encoder.stem", inputs, width, 3);
  for (size_t level = 0; level <= levels; ++level) {
    if (level > 0)
      map = layers.conv(numbered("encoder.down", level - 1), map, width << level, 3, {.stride = 2});
    map = skips.emplace_back(identity_blocks(layers, numbered("encoder.block", level), map, 2));
  }
  map = layers.disturbed(0, identity_blocks(layers, "bottleneck", map, 3));
  skips[levels - 1] = layers.disturbed(1, skips[levels - 1]);
  for (size_t level = 0; level < levels; ++level) {
    const at::Tensor& skip = skips[levels - 1 - level];
    map = identity_blocks(layers, numbered("decoder.block", level),
                          layers.rejoin(numbered("decoder.up", level), map, skip), 2);
    map = layers.conv(numbered("decoder.halve", level), map, skip.size(1), 1);
  }
  return head(layers, map);
}

at::Tensor run_light_cnn(Layers& layers, const at::Tensor& inputs, int64_t width, size_t levels) {
  at::Tensor map = inputs;
  for (size_t level = 0; level < levels; ++level) {
    const int64_t kernel = std::max<int64_t>(7 - 2 * static_cast<int64_t>(level), 3);
    map = max_pooled(conv_norm_relu(layers, numbered("encoder", level), map, width << level, kernel));
  }
  map = layers.disturbed(0, conv_norm_relu(layers, "bottleneck", layers.disturbed(1, map), width << levels));
  for (size_t level = 0; level < levels; ++level)
    map = layers.upsample(numbered("decoder.up", level), map, map.size(1) / 2, 4).relu_();
  return resized(layers.conv("decoder.head", map, 1, 3), inputs);
}

}  // namespace

at::Tensor run_network(Layers& layers, const at::Tensor& inputs, const ModelCard& card) {
  if (card.arch == "dart") return run_dart(layers, inputs, card.width, card.levels);
  if (card.arch == "unet" || card.arch == "attention-unet")
    return run_unet(layers, inputs, card.width, card.levels, card.arch != "unet");
  if (card.arch == "resnet-unet") return run_resnet_unet(layers, inputs, card.width, card.levels);
  if (card.arch == "light-cnn") return run_light_cnn(layers, inputs, card.width, card.levels);
  throw InputError("the architecture '{}' is from a later release; upgrade to use it", card.arch);
}

}  // namespace dart
