#include "common/cuda/layers.h"

#include <algorithm>

#include "common/core/random.h"
#include "common/cuda/launch.h"
#include "common/kernels/differentiable.h"

namespace dart::cuda {
namespace {

constexpr int64_t kPack = 8;  // channels

// These two are laid out as in kernels.cu.
struct Norm {
  void* bias;
  void* mean;
  void* variance;
  void* gain;
  void* shift;
  float epsilon = Normalisation::kEpsilon;
  int relu = 0;
};

struct Sizes {
  int rows;
  int columns;
  int small_rows;
  int small_columns;
  int packs;

  Sizes(const at::Tensor& large, const at::Tensor& small)
      : rows(large.size(2)),
        columns(large.size(3)),
        small_rows(small.size(2)),
        small_columns(small.size(3)),
        packs(large.size(1) / kPack) {}
};

at::Tensor empty_maps(const at::Tensor& like, at::IntArrayRef shape) {
  return like.new_empty({shape[0], shape[2], shape[3], shape[1]}).permute({0, 3, 1, 2});
}

at::Tensor empty_maps(const at::Tensor& like) { return empty_maps(like, like.sizes()); }

at::Tensor floats(const at::Tensor& beside, int64_t count) { return beside.new_empty({count}, at::kFloat); }

/// Launches the kernels that go over every pixel of maps with this many channels.
class OverPixels {
 public:
  OverPixels(const at::Tensor& maps, int64_t channels)
      : maps_(maps), pixels_(maps.numel() / channels), packs_(channels / kPack), across_((packs_ + 3) / 4) {
    // Enough blocks to fill the GPU once, since each one more lengthens the total.
    down_ = std::clamp<int64_t>(3 * multiprocessors() / across_, 1, (pixels_ + 127) / 128);
  }

  template <class... Arguments>
  void map(const char* kernel, Arguments... arguments) const {
    Launch{kernel, maps_.scalar_type(), across_, down_}(pixels_, packs_, address(maps_), arguments...);
  }

  template <class... Arguments>
  void total(const char* kernel, Arguments... arguments) const {
    const at::Tensor partial = floats(maps_, across_ * down_ * 64);
    map(kernel, arguments..., address(partial));
  }

 private:
  at::Tensor maps_;
  int64_t pixels_;
  int64_t packs_;
  int64_t across_;
  int64_t down_;
};

Norm addresses_of(const at::Tensor& bias, const at::Tensor& mean, const at::Tensor& variance,
                  const Normalisation& norm, bool relu) {
  return {.bias = address(bias),
          .mean = address(mean),
          .variance = address(variance),
          .gain = address(norm.gain),
          .shift = address(norm.shift),
          .relu = static_cast<int>(relu)};
}

at::Tensor ended(const at::Tensor& maps, const Norm& norm, const Ending& ending) {
  const at::Tensor added = ending.added.defined() ? plain_maps(ending.added).to(maps.dtype()) : at::Tensor();
  at::Tensor output = empty_maps(maps);
  OverPixels(maps, maps.size(1)).map("normalise", norm, address(added), address(output));
  return output;
}

}  // namespace

bool suits_layers(const at::Tensor& maps, int64_t channels) {
  return maps.is_cuda() && channels % kPack == 0;
}

at::Tensor normalised(const at::Tensor& input, const at::Tensor& bias, const Normalisation& norm,
                      const Ending& ending) {
  return ended(plain_maps(input),
               addresses_of(bias, norm.running_mean, norm.running_variance, norm, ending.relu), ending);
}

at::Tensor normalised_batch(const at::Tensor& input, const at::Tensor& bias, const Normalisation& norm,
                            const Ending& ending) {
  const at::Tensor maps = plain_maps(input);
  const int64_t channels = maps.size(1);
  const OverPixels pixels(maps, channels);
  const at::Tensor mean = floats(maps, channels);
  const at::Tensor variance = floats(maps, channels);
  pixels.total("batch_moments", address(bias), static_cast<float>(Normalisation::kMomentum), address(mean),
               address(variance), address(norm.running_mean), address(norm.running_variance));
  const at::Tensor output = ended(maps, addresses_of({}, mean, variance, norm, ending.relu), ending);

  // Without anything added, the input tells what the ReLU let through, and the output need not be read.
  const bool by_output = ending.relu && ending.added.defined();
  const auto backward = [=, by_input = ending.relu && !by_output,
                         kept = by_output ? output : at::Tensor()](const at::Tensor& loose) {
    const Norm fit = addresses_of({}, mean, variance, norm, by_input);
    const at::Tensor gradient = plain_maps(loose);
    const at::Tensor passed = by_output ? empty_maps(maps) : gradient;
    const std::vector all{empty_maps(maps), floats(maps, channels), floats(maps, channels),
                          floats(maps, channels), passed};
    pixels.total("normalise_weight_gradients", fit, address(kept), address(gradient),
                 by_output ? address(passed) : nullptr, address(all[1]), address(all[2]), address(all[3]));
    pixels.map("normalise_input_gradient", fit, address(passed), address(all[2]), address(all[3]),
               address(all[0]));
    return all;
  };
  return differentiable(output, {input, bias, norm.gain, norm.shift, ending.added}, backward);
}

at::Tensor rejoined(const at::Tensor& input, const at::Tensor& matrix, const at::Tensor& bias,
                    const at::Tensor& skip) {
  const at::Tensor squares = input.permute({0, 2, 3, 1}).flatten(0, 2).mm(matrix);
  const at::Tensor large = plain_maps(skip).to(squares.dtype());
  const at::ScalarType type = squares.scalar_type();
  const Sizes sizes(skip, input);
  const int64_t scenes = skip.size(0);
  const int64_t channels = skip.size(1);
  const at::Tensor output = empty_maps(large, {scenes, 2 * channels, sizes.rows, sizes.columns});
  Launch{"rejoin", type, scenes * sizes.rows}(sizes, address(squares), address(bias), address(large),
                                              address(output));
  const auto backward = [=, shape = squares.sizes().vec()](const at::Tensor& loose) {
    const at::Tensor gradient = plain_maps(loose);
    const std::vector all{gradient.new_empty(shape), floats(gradient, channels),
                          empty_maps(gradient, {scenes, channels, sizes.rows, sizes.columns})};
    Launch{"rejoin_gradient", type, scenes * 2 * sizes.small_rows}(sizes, address(gradient), address(all[0]));
    OverPixels(all[0], channels).total("channel_sums", address(all[1]));
    Launch{"rejoin_skip_gradient", type, scenes * sizes.rows}(sizes, address(gradient), address(all[2]));
    return all;
  };
  return differentiable(output, {squares, bias, skip}, backward);
}

at::Tensor max_pooled(const at::Tensor& input) {
  const at::Tensor maps = plain_maps(input);
  const at::Tensor output =
      empty_maps(maps, {maps.size(0), maps.size(1), maps.size(2) / 2, maps.size(3) / 2});
  const Sizes sizes(maps, output);
  const int64_t lines = maps.size(0) * sizes.small_rows;
  Launch{"max_pool", maps.scalar_type(), lines}(sizes, address(maps), address(output));
  return differentiable(output, {input}, [=](const at::Tensor& loose) {
    const at::Tensor gradient = plain_maps(loose);
    const std::vector all{empty_maps(maps)};
    Launch{"max_pool_gradient", maps.scalar_type(), lines}(sizes, address(maps), address(gradient),
                                                           address(all[0]));
    return all;
  });
}

void draw_normal(const at::Tensor& streams, std::string_view name, const at::Tensor& draws) {
  const int64_t count = draws.numel() / streams.numel();
  Launch{"normal_draws", at::kFloat, (count + 255) / 256, streams.numel()}(count, address(streams),
                                                                           hash_text(name), address(draws));
}

}  // namespace dart::cuda
