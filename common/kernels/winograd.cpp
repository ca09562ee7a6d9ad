#include "common/kernels/winograd.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include "common/kernels/differentiable.h"
#include "common/kernels/products.h"
#include "common/kernels/winograd_tiles.h"

namespace dart {
namespace {

Tiling tiling_of(const at::Tensor& maps) { return {maps.size(0), maps.size(2), maps.size(3)}; }

/// Maps or weights, with zeros for the input channels that fill the last vector.
at::Tensor in_whole_lanes(const at::Tensor& maps) {
  const int64_t lacking = (kLanes - maps.size(1) % kLanes) % kLanes;
  return plain_maps(lacking == 0 ? maps : at::constant_pad_nd(maps.detach(), {0, 0, 0, 0, 0, lacking}));
}

/// The kernels' transform along both axes: (36, 9).
const at::Tensor& kernel_transform() {
  static const at::Tensor kBoth = [] {
    const at::Tensor one = at::tensor({6.0, 0.0, 0.0, -4.0, -4.0, -4.0, -4.0, 4.0, -4.0, 1.0, 2.0, 4.0, 1.0,
                                       -2.0, 4.0, 0.0, 0.0, 24.0})
                               .view({6, 3})
                               .div(24);
    return one.kron(one).to(at::kFloat);
  }();
  return kBoth;
}

/// Combines the matrices of a stack, (A, ...), by the rows of `transform`, (B, A), into (B, ...).
at::Tensor combined(const at::Tensor& transform, const at::Tensor& stack) {
  constexpr int64_t kColumns = 64;  // every stack is a multiple of kLanes x kLanes
  std::vector<int64_t> shape = stack.sizes().vec();
  shape[0] = transform.size(0);
  at::Tensor result = at::empty(shape, at::kFloat);
  const int64_t size = stack.stride(0);
  in_parts(size / kColumns, [&](int64_t /*part*/, int64_t first, int64_t end) {
    for (int64_t at = first * kColumns; at < end * kColumns; at += kColumns) {
      multiply(shape[0], {values_of(transform), stack.size(0)},
               {values_of(stack) + at, 1, stack.size(0), kColumns, size}, {values_of(result) + at, size});
    }
  });
  return result;
}

/// Room for a block of transformed tiles.
class Scratch {
 public:
  // The gap keeps one point of successive tiles out of one set of the cache.
  Scratch(int64_t most_tiles, int64_t channels)
      : channels_(channels), values_(at::empty({most_tiles, kPoints * channels + 16}, at::kFloat)) {}

  [[nodiscard]] TileBlock block(int64_t first, int64_t count) const {
    return {first, count, channels_, values_.size(1), values_of(values_)};
  }

  /// (36, count, channels)
  [[nodiscard]] at::Tensor matrices(int64_t count) const {
    return values_.as_strided({kPoints, count, channels_}, {channels_, values_.size(1), 1});
  }

 private:
  int64_t channels_;
  at::Tensor values_;
};

/// Even blocks that stay in the cache, or where the kernels cannot, are worth reading them for.
int64_t tiles_at_once(int64_t tiles, int64_t inputs, int64_t outputs) {
  const int64_t most = std::clamp<int64_t>(inputs * outputs / 256, 42, 144);
  const int64_t blocks = std::max<int64_t>((tiles + most - 1) / most, 1);
  return (tiles + blocks - 1) / blocks;
}

void multiply_points(const TileBlock& inputs, const at::Tensor& kernels, const TileBlock& products) {
  for (int64_t point = 0; point < kPoints; ++point) {
    multiply(inputs.count, {inputs.values + point * inputs.channels, inputs.stride},
             Panels::of(kernels, point), {products.values + point * products.channels, products.stride});
  }
}

/// Of the input, where it is wanted, and of the weights. The first is a convolution of the output's gradient
/// with the kernels turned round. The second is that convolution's own gradient, so both share its tiles.
std::vector<at::Tensor> gradients_of(const at::Tensor& maps, const at::Tensor& weight,
                                     const at::Tensor& gradient, bool passes_on) {
  static const at::Tensor kTurned = kernel_transform().flip(1);
  static const at::Tensor kTurnedBack = kTurned.t().contiguous();
  const Tiling tiling = tiling_of(maps);
  const int64_t inputs = maps.size(1);
  const int64_t outputs = gradient.size(1);
  const at::Tensor kernels =
      passes_on ? combined(kTurned, in_panels(weight.permute({2, 3, 0, 1})).flatten(0, 1)) : at::Tensor();
  const at::Tensor of_input = passes_on ? new_maps(maps, inputs) : at::Tensor();
  const at::Tensor sums = at::empty({part_count(), kPoints, outputs, inputs}, at::kFloat);
  in_parts(tiling.count(), [&](int64_t part, int64_t start, int64_t end) {
    const int64_t most = tiles_at_once(end - start, inputs, outputs);
    const Scratch output_tiles(most, outputs);
    const Scratch input_tiles(most, inputs);
    if (start == end) sums[part].zero_();
    for (int64_t first = start; first < end; first += most) {
      const int64_t count = std::min(most, end - first);
      transform_inputs(tiling, values_of(gradient), output_tiles.block(first, count));
      transform_gradients(tiling, values_of(maps), input_tiles.block(first, count));
      sums[part].baddbmm_(output_tiles.matrices(count).mT(), input_tiles.matrices(count),
                          first == start ? 0 : 1);
      if (!passes_on) continue;
      multiply_points(output_tiles.block(first, count), kernels, input_tiles.block(first, count));
      transform_outputs(tiling, input_tiles.block(first, count), nullptr, nullptr, false,
                        values_of(of_input));
    }
  });
  const at::Tensor of_weight = combined(kTurnedBack.repeat({1, part_count()}), sums.flatten(0, 1));
  return {of_input, of_weight.view({3, 3, outputs, inputs}).permute({2, 3, 0, 1})};
}

}  // namespace

bool suits_winograd(const at::Tensor& input, int64_t channels, bool is_training) {
  // In training the kernels are transformed at every step, which takes many tiles to repay.
  const Tiling tiling = tiling_of(input);
  return suits_kernels(input) && channels % kLanes == 0 &&
         (is_training ? tiling.count() >= 32 : tiling.down() * tiling.across() >= 4);
}

at::Tensor winograd_kernels(const at::Tensor& weight) {
  return combined(kernel_transform(), in_panels(in_whole_lanes(weight).permute({2, 3, 1, 0})).flatten(0, 1));
}

at::Tensor winograd_infer(const at::Tensor& input, const at::Tensor& kernels, const at::Tensor& bias,
                          const Ending& ending) {
  const at::Tensor maps = in_whole_lanes(input);
  const at::Tensor added = plain_maps(ending.added);
  const Tiling tiling = tiling_of(maps);
  at::Tensor output = new_maps(maps, kernels.size(1) * kernels.size(3));
  in_parts(tiling.count(), [&](int64_t /*part*/, int64_t first, int64_t end) {
    const int64_t most = tiles_at_once(end - first, maps.size(1), output.size(1));
    const Scratch inputs(most, maps.size(1));
    const Scratch products(most, output.size(1));
    for (; first < end; first += most) {
      const int64_t count = std::min(most, end - first);
      transform_inputs(tiling, values_of(maps), inputs.block(first, count));
      multiply_points(inputs.block(first, count), kernels, products.block(first, count));
      transform_outputs(tiling, products.block(first, count), values_of(bias), values_of(added), ending.relu,
                        values_of(output));
    }
  });
  return output;
}

at::Tensor winograd_conv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
  const at::Tensor maps = in_whole_lanes(input);
  const auto backward = [=, passes_on = input.requires_grad()](const at::Tensor& gradient) {
    std::vector<at::Tensor> all = gradients_of(maps, in_whole_lanes(weight), plain_maps(gradient), passes_on);
    for (at::Tensor& padded : all) {
      if (padded.defined() && maps.size(1) > weight.size(1)) padded = padded.slice(1, 0, weight.size(1));
    }
    all.push_back(bias.defined() ? gradient.sum({0, 2, 3}) : at::Tensor());
    return all;
  };
  return differentiable(winograd_infer(maps, winograd_kernels(weight), bias, {}), {input, weight, bias},
                        backward);
}

}  // namespace dart
