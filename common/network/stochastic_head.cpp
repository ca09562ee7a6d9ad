#include "common/network/stochastic_head.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include <array>
#include <numbers>

namespace dart {
namespace {

constexpr int64_t kOctaves = 10;     // knots of the spectrum, at wavelengths of 1.4, 2.8, ... pixels
constexpr double kFirstSlope = 1.5;  // amplitude against wavelength, as in infrared imagery
constexpr double kFlatFromOctave = 6;
constexpr std::array kBends{-1.5, -0.75, 0.0, 0.75, 1.5};  // in deviations of the target

constexpr std::array kTailBends{-4.5, -3.5, -2.5, -1.5, -0.5};  // rain lies all on one side
/// AdamW moves every parameter at one rate, and these few have further to go than a kernel's.
constexpr double kPace = 8;

}  // namespace

StochasticHead::StochasticHead(const Shape& shape, const Target& quantity, at::Device device,
                               Weights& weights)
    : shape_(shape), bends_(quantity.transform == "none" ? kBends : kTailBends), cosines_(shape, device) {
  const at::Tensor octave = cosines_.frequencies().log2_().neg_().sub_(0.5).clamp_(0, kOctaves - 1);
  first_spectrum_ = octave.clamp_max(kFlatFromOctave).mul_(kFirstSlope * std::numbers::ln2);
  knots_ =
      octave.unsqueeze(2).sub(at::arange(kOctaves, octave.options())).abs_().neg_().add_(1).clamp_min_(0);
  weights.parameters["texture.spectrum"] = at::zeros({kOctaves}, at::kFloat);
  weights.parameters["texture.slopes"] = at::zeros({kBends.size() + 1}, at::kFloat);
}

at::Tensor StochasticHead::members(const at::Tensor& outputs, const at::Tensor& streams,
                                   const Weights& weights) const {
  const at::Tensor amplitudes = unit_variance(
      first_spectrum_.add(knots_.matmul(weights.parameters.at("texture.spectrum")), kPace).exp());
  const at::Tensor texture = cosines_.maps(white_noise(streams, shape_).mul(amplitudes));
  const std::vector<at::Tensor> maps = outputs.unbind(1);
  const at::Tensor latent = maps[0].addcmul(maps[1].clamp_max(3).exp(), texture, 0.5);

  const at::Tensor slopes = weights.parameters.at("texture.slopes").mul(kPace).exp();
  at::Tensor bent = latent.mul(slopes[0]);
  for (int64_t bend = 1; const double place : bends_) {
    // Less its value at 0, so that a slope does not move the centre.
    bent =
        bent.addcmul(latent.clamp_min(place).sub(std::max(place, 0.0)), slopes[bend].sub(slopes[bend - 1]));
    ++bend;
  }
  return bent.unsqueeze(1);
}

}  // namespace dart
