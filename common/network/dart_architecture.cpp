#include "common/network/dart_architecture.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <vector>

namespace dart {
namespace {

at::Tensor residual_block(Layers& layers, const std::string& name, const at::Tensor& input,
                          int64_t channels) {
  const at::Tensor path =
      layers.conv_norm(name + ".conv1", name + ".bn1", input, channels, 3, {.relu = true});
  const at::Tensor skip = input.size(1) == channels
                              ? input
                              : layers.conv_norm(name + ".skip", name + ".skip_bn", input, channels, 1, {});
  return layers.conv_norm(name + ".conv2", name + ".bn2", path, channels, 3, {skip, true});
}

at::Tensor gate(Layers& layers, const std::string& name, const at::Tensor& input) {
  const at::Tensor narrow =
      layers.conv(name + ".squeeze", input, std::max<int64_t>(input.size(1) / 8, 1), 1).relu_();
  return input.mul(layers.conv(name + ".expand", narrow, input.size(1), 1).sigmoid_());
}

/// `gated_level` counts from 1; 0 means no gate.
at::Tensor decoder(Layers& layers, const std::string& name, at::Tensor map,
                   const std::vector<at::Tensor>& skips, size_t gated_level) {
  for (size_t level = 0; level < skips.size(); ++level) {
    const at::Tensor& skip = skips[skips.size() - 1 - level];
    const std::string number = std::to_string(level);
    map = layers.rejoin(name + ".up." + number, map, skip);
    map = residual_block(layers, name + ".block." + number, map, skip.size(1));
    if (level + 1 == gated_level) map = gate(layers, name + ".gate", map);
  }
  return layers.conv(name + ".head", map, 1, 1);
}

}  // namespace

at::Tensor run_dart(Layers& layers, const at::Tensor& inputs, int width, int levels) {
  std::vector<at::Tensor> skips;
  at::Tensor map = inputs;
  int64_t channels = width;
  for (int level = 0; level < levels; ++level, channels *= 2) {
    skips.push_back(residual_block(layers, "encoder." + std::to_string(level), map, channels));
    map = max_pooled(skips.back());
  }
  map = layers.disturbed(0, residual_block(layers, "bottleneck", map, channels));
  if (!skips.empty()) skips.back() = layers.disturbed(1, skips.back());
  const at::Tensor background = decoder(layers, "background", map, skips, 0);
  return at::cat({background, decoder(layers, "extreme", map, skips, std::min(levels, 2))}, 1);
}

}  // namespace dart
