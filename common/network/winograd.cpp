#include "common/network/winograd.h"

#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/custom_function.h>

#include "common/network/winograd_tiles.h"

namespace dart {
namespace {

constexpr int64_t kPoints = 36;
constexpr auto kLayout = at::MemoryFormat::ChannelsLast;

Tiling tiling_of(const at::Tensor& maps) { return {maps.size(0), maps.size(2), maps.size(3)}; }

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

/// (36, Co, Ci)
at::Tensor transformed(const at::Tensor& weight, const at::Tensor& transform) {
  return transform.mm(weight.permute({2, 3, 0, 1}).reshape({9, -1}))
      .view({kPoints, weight.size(0), weight.size(1)});
}

using BlockWork =
    std::function<void(int64_t part, int64_t first, const at::Tensor& inputs, at::Tensor& outputs)>;

/// Hands out scratch for blocks of tiles, (36, tiles, channels), in one part for each thread. A block stays
/// in the cache, or where the kernels cannot, is large enough to be worth reading them for.
void each_block(const Tiling& tiling, int64_t inputs, int64_t outputs, const BlockWork& work) {
  const int64_t parts = at::get_num_threads();
  const int64_t most = std::clamp<int64_t>(inputs * outputs / 256, 48, 256) +
                       1;  // odd, so that the 36 planes fall in different cache sets
  at::parallel_for(0, parts, 1, [&](int64_t first_part, int64_t end_part) {
    const at::AutoDispatchBelowADInplaceOrView plain_kernels;
    const at::Tensor scratch = at::empty({kPoints * most * (inputs + outputs)}, at::kFloat);
    for (int64_t part = first_part; part < end_part; ++part) {
      const int64_t end = tiling.count() * (part + 1) / parts;
      for (int64_t first = tiling.count() * part / parts; first < end; first += most) {
        const int64_t count = std::min(most, end - first);
        at::Tensor second = scratch.as_strided({kPoints, count, outputs}, {count * outputs, outputs, 1},
                                               kPoints * most * inputs);
        work(part, first, scratch.as_strided({kPoints, count, inputs}, {count * inputs, inputs, 1}), second);
      }
    }
  });
}

TileBlock block_of(int64_t first, const at::Tensor& scratch) {
  return {first, scratch.size(1), scratch.size(2), scratch.data_ptr<float>()};
}

const float* data_or_null(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr;
}

at::Tensor weight_gradient(const at::Tensor& input, const at::Tensor& gradient) {
  const Tiling tiling = tiling_of(input);
  const at::Tensor sums =
      at::zeros({at::get_num_threads(), kPoints, gradient.size(1), input.size(1)}, at::kFloat);
  each_block(tiling, input.size(1), gradient.size(1),
             [&](int64_t part, int64_t first, const at::Tensor& inputs, at::Tensor& gradients) {
               transform_inputs(tiling, data_or_null(input), block_of(first, inputs));
               transform_gradients(tiling, data_or_null(gradient), block_of(first, gradients));
               sums[part].baddbmm_(gradients.mT(), inputs);
             });
  for (int64_t part = 1; part < sums.size(0); ++part) sums[0].add_(sums[part]);
  return kernel_transform()
      .t()
      .mm(sums[0].flatten(1))
      .view({3, 3, gradient.size(1), input.size(1)})
      .permute({2, 3, 0, 1});
}

struct Convolution : torch::autograd::Function<Convolution> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const at::Tensor& bias) {
    context->save_for_backward({input, weight});
    return winograd_infer(input, winograd_kernels(weight), bias, {});
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& gradients) {
    const torch::autograd::variable_list saved = context->get_saved_variables();
    const at::Tensor gradient = gradients[0].contiguous(kLayout);
    return {winograd_infer(gradient, transformed(saved[1], kernel_transform().flip(1)), {}, {}),
            weight_gradient(saved[0], gradient), gradient.sum({0, 2, 3})};
  }
};

}  // namespace

bool suits_winograd(const at::Tensor& input, int64_t channels, bool is_training) {
  // In training the kernels are transformed at every step, which takes many tiles to repay.
  const int64_t fewest_tiles = is_training ? 128 : 8;
  const auto fills_lanes = [](int64_t count) { return count >= 16 && count % 8 == 0; };
  return input.is_cpu() && input.scalar_type() == at::kFloat &&
         !at::autocast::is_autocast_enabled(at::kCPU) && fills_lanes(input.size(1)) &&
         fills_lanes(channels) && tiling_of(input).count() >= fewest_tiles;
}

at::Tensor winograd_kernels(const at::Tensor& weight) { return transformed(weight, kernel_transform()).mT(); }

at::Tensor winograd_infer(const at::Tensor& input, const at::Tensor& kernels, const at::Tensor& bias,
                          const Ending& ending) {
  const at::Tensor maps = input.contiguous(kLayout);
  const at::Tensor added = ending.added.defined() ? ending.added.contiguous(kLayout) : at::Tensor();
  const Tiling tiling = tiling_of(maps);
  at::Tensor output =
      at::empty({tiling.scenes, kernels.size(2), tiling.height, tiling.width}, maps.options(), kLayout);
  each_block(tiling, kernels.size(1), kernels.size(2),
             [&](int64_t /*part*/, int64_t first, const at::Tensor& inputs, at::Tensor& products) {
               transform_inputs(tiling, data_or_null(maps), block_of(first, inputs));
               at::bmm_out(products, inputs, kernels);
               transform_outputs(tiling, block_of(first, products), data_or_null(bias), data_or_null(added),
                                 ending.relu, output.data_ptr<float>());
             });
  return output;
}

at::Tensor winograd_conv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
  return Convolution::apply(input.contiguous(kLayout), weight,
                            bias.defined() ? bias : at::zeros({weight.size(0)}, at::kFloat));
}

}  // namespace dart
