#include "stages/train/loss.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/le.h>

#include <cmath>
#include <map>

#include "common/kernels/differentiable.h"

namespace dart {
namespace {

/// 1 where target <= limit, else 0. As floats, since LibTorch's kernels on booleans are not vectorised.
at::Tensor at_most(const at::Tensor& target, double limit) {
  at::Tensor mask = at::empty_like(target);
  return at::le_out(mask, target, limit);
}

/// Each pixel's weight: that of its most extreme tier, if the loss has tiers, or else 1, and 0 where it is
/// missing.
at::Tensor tier_weights(const at::Tensor& target, const at::Tensor& present, const ModelSettings& settings,
                        const Target& quantity) {
  std::map<double, double, std::greater<>> tiers;
  for (size_t tier = 0; settings.has_tiers() && tier < settings.tiers_k.size(); ++tier)
    tiers[quantity.transformed(settings.tiers_k[tier])] = settings.tier_weights[tier];
  at::Tensor weights = present;
  for (double milder = 1; const auto& [limit, weight] : tiers)
    weights = weights.add(at_most(target, limit), weight - std::exchange(milder, weight));
  return weights;
}

/// The weighted squared errors of one part, or of DART's two and their sum. Autograd would take three times
/// as many passes over the pixels for their gradient.
at::Tensor summed_squares(const at::Tensor& parts, const at::Tensor& truth, const at::Tensor& present,
                          const at::Tensor& weights, const ModelSettings& settings, const ModelCard& card) {
  const at::Tensor forecast = parts.detach();
  const auto error_of = [&](const at::Tensor& part, const at::Tensor& target) {
    return part.sub(target, 1 / card.target_std).add_(card.target_mean / card.target_std);
  };

  at::Tensor half_slopes;
  at::Tensor sum;
  if (parts.size(1) == 1) {
    const at::Tensor error = error_of(forecast, truth.unsqueeze(1));
    half_slopes = error.mul(weights.unsqueeze(1));
    sum = error.mul_(half_slopes).sum();
  } else {
    half_slopes = at::empty_like(forecast);
    at::Tensor background_slope = half_slopes.select(1, 0);
    at::Tensor extreme_slope = half_slopes.select(1, 1);
    const at::Tensor background = error_of(
        forecast.select(1, 0), truth.clamp_min(card.quantity.transformed(settings.background_k.value_or(0))));
    const at::Tensor whole = error_of(forecast.select(1, 0), truth).add_(forecast.select(1, 1));
    const at::Tensor extreme = whole.sub(background);
    whole.mul_(present).mul_(settings.sum_weight);
    at::addcmul_out(background_slope, whole, background, present, settings.background_weight);
    at::addcmul_out(extreme_slope, whole, extreme, weights, settings.beta);
    sum = background.mul_(background_slope).addcmul_(extreme, extreme_slope).sum();
  }
  return differentiable(sum, {parts}, [half_slopes](const at::Tensor& gradient) {
    return std::vector{half_slopes.mul_(gradient.mul(2))};
  });
}

/// Maps (1, N, H, W) through a kernel, padded with zeros. Scenes stand as channels, which the depthwise
/// kernels vectorise over.
at::Tensor filtered(const at::Tensor& maps, const at::Tensor& kernel) {
  const int64_t count = maps.size(1);
  return at::conv2d(maps, kernel.expand({count, 1, -1, -1}).contiguous(), {}, 1,
                    {kernel.size(0) / 2, kernel.size(1) / 2}, 1, count);
}

at::Tensor ssim(const at::Tensor& one, const at::Tensor& other) {
  constexpr int64_t kWindow = 11;
  constexpr double kMeanFloor = 0.01 * 0.01;
  constexpr double kVarianceFloor = 0.03 * 0.03;
  const at::Tensor box = one.new_full({1, kWindow}, 1.0 / kWindow);
  const auto local_mean = [&](const at::Tensor& maps) { return filtered(filtered(maps, box), box.t()); };
  const at::Tensor mean = local_mean(one);
  const at::Tensor other_mean = local_mean(other);
  const at::Tensor product = mean.mul(other_mean);
  const at::Tensor squares = other_mean.square().addcmul(mean, mean);
  const at::Tensor covariance = local_mean(one.mul(other)).sub(product);
  const at::Tensor variances = local_mean(other.square().addcmul(one, one)).sub(squares);
  return product.add(kMeanFloor / 2)
      .mul(covariance.add(kVarianceFloor / 2))
      .mul(4)
      .div(squares.add(kMeanFloor).mul(variances.add(kVarianceFloor)));
}

/// Both are normalised, and 0 where the truth is missing, as they are beyond the edges.
at::Tensor structural_errors(at::Tensor forecast, at::Tensor truth, const ModelSettings& settings) {
  for (at::Tensor* maps : {&forecast, &truth})
    *maps = maps->unsqueeze(0).contiguous(at::MemoryFormat::ChannelsLast);
  const at::Tensor error = forecast.sub(truth);
  // Sobel's kernel, made on the device.
  const at::Tensor steps = at::arange(-1, 2, error.options());
  const at::Tensor across = steps.abs().neg_().add_(2).outer(steps);
  return error.square()
      .mul(1 - settings.ssim_weight - settings.gradient_weight)
      .add(filtered(error, across).abs().add(filtered(error, across.t()).abs()), settings.gradient_weight)
      .sub(ssim(forecast, truth).sub(1), settings.ssim_weight)
      .squeeze(0);
}

/// The fair CRPS of two members, from their errors (2, N, H, W).
at::Tensor pair_crps(const at::Tensor& errors) {
  const std::vector<at::Tensor> pair = errors.unbind(0);
  return errors.abs().sum(0).sub(pair[0].sub(pair[1]).abs()).mul(0.5);
}

/// Each pixel's CRPS says nothing of texture. So the CRPS of differences between far pixels is added, which
/// sets the large scales, and the misfit of the power in the small ones, which the CRPS of so heavy-tailed a
/// quantity would leave too weak.
at::Tensor summed_crps(const at::Tensor& members, const at::Tensor& truth, const at::Tensor& present) {
  constexpr double kLagWeight = 0.1;
  constexpr double kPowerWeight = 0.02;
  constexpr double kLeastPower = 1e-6;
  const at::Tensor errors = members.sub(truth);
  at::Tensor sum = pair_crps(errors).mul(present).sum();
  for (int64_t lag = 1, axis = -1; lag <= 32; lag *= 2, axis = -3 - axis) {
    const int64_t length = present.size(axis) - 2 * lag;
    if (length <= 0) continue;
    const auto shifted = [&](const at::Tensor& maps, int64_t steps) {
      return maps.narrow(axis, steps * lag, length);
    };
    const at::Tensor whole = shifted(present, 0).mul(shifted(present, 1)).mul_(shifted(present, 2));
    if (lag > 8) {
      sum = sum.add(pair_crps(shifted(errors, 2).sub(shifted(errors, 0))).mul(whole).sum(), kLagWeight);
      continue;
    }
    const auto log_power = [&](const at::Tensor& maps) {
      return shifted(maps, 0)
          .add(shifted(maps, 2))
          .sub(shifted(maps, 1), 2)
          .mul(whole)
          .square()
          .mean()
          .add(kLeastPower)
          .log();
    };
    sum = sum.addcmul(log_power(members[0]).sub(log_power(truth)).square(), whole.sum(), kPowerWeight);
  }
  return sum;
}

}  // namespace

LossSums loss_of(const at::Tensor& parts, const at::Tensor& target, const ModelSettings& settings,
                 const ModelCard& card) {
  const at::Tensor present = at_most(target, INFINITY);  // 0 for NaN
  const at::Tensor truth = target.nan_to_num(card.target_mean);
  const auto normalised = [&] { return truth.sub(card.target_mean).div_(card.target_std); };
  if (card.probabilistic) {
    // A member beyond the calm end is a forecast of that end, which is how it can be exactly dry.
    const double calm =
        (card.quantity.transformed(card.quantity.calm_end()) - card.target_mean) / card.target_std;
    return {summed_crps(parts.squeeze(1).unflatten(0, {2, -1}).clamp_max(calm), normalised(), present),
            present.sum()};
  }
  if (settings.loss == "structural")
    return {structural_errors(parts.sum(1).mul(present), normalised(), settings).mul(present).sum(),
            present.sum()};
  return {summed_squares(parts, truth, present, tier_weights(target, present, settings, card.quantity),
                         settings, card),
          present.sum()};
}

}  // namespace dart
