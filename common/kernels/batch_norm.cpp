#include "common/kernels/batch_norm.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "common/core/vectorised.h"
#include "common/kernels/differentiable.h"

namespace dart {
namespace {

using PerChannel = std::vector<float>;

/// Some consecutive pixels, in values from the start of the maps.
struct Stretch {
  int64_t first;
  int64_t end;
  int64_t channels;
};

/// Two sums for each channel, over all pixels: (2, C). `add` takes few pixels at once, so floats hold its
/// part.
std::vector<double> channel_sums(const at::Tensor& maps, const std::function<void(Stretch, float*)>& add) {
  constexpr int64_t kPixelsAtOnce = 128;
  const int64_t channels = maps.size(1);
  std::vector parts(part_count(), std::vector<double>(2 * channels));
  in_parts(maps.numel() / channels, [&](int64_t part, int64_t first, int64_t end) {
    for (PerChannel sums; first < end; first += kPixelsAtOnce) {
      sums.assign(2 * channels, 0);
      add({first * channels, std::min(first + kPixelsAtOnce, end) * channels, channels}, sums.data());
      std::ranges::transform(parts[part], sums, parts[part].begin(), std::plus());
    }
  });
  for (size_t part = 1; part < parts.size(); ++part)
    std::ranges::transform(parts[0], parts[part], parts[0].begin(), std::plus());
  return parts[0];
}

void each_stretch(const at::Tensor& maps, const std::function<void(Stretch)>& work) {
  const int64_t channels = maps.size(1);
  in_parts(maps.numel() / channels, [&](int64_t /*part*/, int64_t first, int64_t end) {
    work({first * channels, end * channels, channels});
  });
}

DART_VECTORISED void add_moments(Stretch stretch, const float* input, const float* centre, float* sums) {
  for (int64_t at = stretch.first; at < stretch.end; at += stretch.channels) {
#pragma omp simd
    for (int64_t channel = 0; channel < stretch.channels; ++channel) {
      const float offset = input[at + channel] - centre[channel];
      sums[channel] += offset;
      sums[stretch.channels + channel] += offset * offset;
    }
  }
}

/// output = max(floor, (input - mean) x slope + shift + other x other_slope), by channel. Without `other`,
/// its slope is 0.
struct Mix {
  PerChannel mean;
  PerChannel slope;
  PerChannel shift;
  PerChannel other_slope;
  float floor = -INFINITY;
};

DART_VECTORISED void apply(Stretch stretch, const Mix& mix, const float* input, const float* other,
                           float* output) {
  const float floor = mix.floor;
  const float* mean = mix.mean.data();
  const float* slope = mix.slope.data();
  const float* shift = mix.shift.data();
  const float* other_slope = mix.other_slope.data();
  if (other == nullptr) other = input;
  for (int64_t at = stretch.first; at < stretch.end; at += stretch.channels) {
#pragma omp simd
    for (int64_t channel = 0; channel < stretch.channels; ++channel) {
      const float value = (input[at + channel] - mean[channel]) * slope[channel] + shift[channel] +
                          other[at + channel] * other_slope[channel];
      output[at + channel] = value < floor ? floor : value;  // NaN stays
    }
  }
}

/// Takes the gradient back through the floor into `passed`, which may be the output or the gradient, and sums
/// that, alone and times input - mean.
DART_VECTORISED void add_gradients(Stretch stretch, const Mix& mix, const float* input, const float* output,
                                   const float* gradient, float* passed, float* sums) {
  const float floor = mix.floor;
  const float* mean = mix.mean.data();
  for (int64_t at = stretch.first; at < stretch.end; at += stretch.channels) {
#pragma omp simd
    for (int64_t channel = 0; channel < stretch.channels; ++channel) {
      const float whole = gradient[at + channel];
      const float value = output[at + channel] <= floor ? 0.0F : whole;
      passed[at + channel] = value;
      sums[channel] += value;
      sums[stretch.channels + channel] += value * (input[at + channel] - mean[channel]);
    }
  }
}

/// The batch's own statistics.
struct Fit {
  Mix mix;
  std::vector<double> precision;  ///< 1 / deviation
};

/// Also moves the running statistics.
Fit fit_batch(const at::Tensor& maps, const at::Tensor& bias, const Normalisation& norm) {
  const int64_t channels = maps.size(1);
  const auto pixels = static_cast<double>(as_rows(maps).size(0));
  const float* centre = values_of(maps);  // the first pixel, so that the squares do not cancel
  const std::vector<double> sums =
      channel_sums(maps, [&](Stretch stretch, float* into) { add_moments(stretch, centre, centre, into); });
  const auto follow = [](float& running, double value) {
    running = static_cast<float>(std::lerp(running, value, Normalisation::kMomentum));
  };
  Fit fit;
  fit.mix.shift.assign(values_of(norm.shift), values_of(norm.shift) + channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double offset = sums[channel] / pixels;
    const double variance = std::max(sums[channels + channel] / pixels - offset * offset, 0.0);
    const double mean = centre[channel] + offset;
    follow(values_of(norm.running_mean)[channel], mean + (bias.defined() ? values_of(bias)[channel] : 0));
    follow(values_of(norm.running_variance)[channel], variance * pixels / (pixels - 1));
    fit.precision.push_back(1 / std::sqrt(variance + Normalisation::kEpsilon));
    fit.mix.mean.push_back(static_cast<float>(mean));
    fit.mix.slope.push_back(static_cast<float>(fit.precision.back() * values_of(norm.gain)[channel]));
  }
  return fit;
}

/// Of the input, the bias, the gain, the shift and what was added.
std::vector<at::Tensor> gradients_of(const at::Tensor& maps, const at::Tensor& output, const Fit& fit,
                                     const at::Tensor& gradient) {
  const int64_t channels = maps.size(1);
  const auto pixels = static_cast<double>(as_rows(maps).size(0));
  const at::Tensor passed = fit.mix.floor == 0 ? output : gradient;
  const std::vector<double> sums = channel_sums(maps, [&](Stretch stretch, float* into) {
    add_gradients(stretch, fit.mix, values_of(maps), values_of(output), values_of(gradient),
                  values_of(passed), into);
  });
  const at::Tensor of_gain = at::empty({channels}, at::kFloat);
  const at::Tensor of_shift = at::empty({channels}, at::kFloat);
  Mix back{.mean = fit.mix.mean, .other_slope = fit.mix.slope};
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double along = sums[channels + channel] * fit.precision[channel];
    const double scale = -fit.mix.slope[channel] / pixels;
    values_of(of_gain)[channel] = static_cast<float>(along);
    values_of(of_shift)[channel] = static_cast<float>(sums[channel]);
    back.slope.push_back(static_cast<float>(scale * along * fit.precision[channel]));
    back.shift.push_back(static_cast<float>(scale * sums[channel]));
  }
  each_stretch(maps, [&](Stretch stretch) {
    apply(stretch, back, values_of(maps), values_of(passed), values_of(maps));
  });
  return {maps, at::zeros({channels}, at::kFloat), of_gain, of_shift, passed};
}

}  // namespace

at::Tensor normalised_batch(const at::Tensor& input, const at::Tensor& bias, const Normalisation& norm,
                            const Ending& ending) {
  const at::Tensor maps = plain_maps(input);
  const at::Tensor added = plain_maps(ending.added);
  Fit fit = fit_batch(maps, bias, norm);
  fit.mix.other_slope.assign(maps.size(1), added.defined() ? 1 : 0);
  if (ending.relu) fit.mix.floor = 0;
  const at::Tensor output = new_maps(maps, maps.size(1));
  each_stretch(maps, [&](Stretch stretch) {
    apply(stretch, fit.mix, values_of(maps), values_of(added), values_of(output));
  });
  // Without a floor any finite maps stand for the output, which can then go.
  return differentiable(output, {input, bias, norm.gain, norm.shift, ending.added},
                        [maps, fit, floored = ending.relu ? output : maps](const at::Tensor& gradient) {
                          return gradients_of(maps, floored, fit, plain_maps(gradient));
                        });
}

}  // namespace dart
