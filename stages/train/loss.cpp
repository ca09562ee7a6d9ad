#include "stages/train/loss.h"

#include <map>

namespace dart {

LossSums dart_loss(const at::Tensor& parts, const at::Tensor& kelvin, const ModelSettings& settings,
                   const ModelCard& card) {
  const at::Tensor present = kelvin.eq(kelvin).to(at::kFloat);
  const at::Tensor truth = kelvin.nan_to_num(card.target_mean);
  const at::Tensor background = truth.clamp_min(settings.background_k);
  const std::vector<at::Tensor> predicted = parts.unbind(1);
  const at::Tensor background_error =
      predicted[0].sub(background.sub(card.target_mean).div_(card.target_std));
  const at::Tensor extreme_error = predicted[1].sub(truth.sub(background).div_(card.target_std));

  const at::Tensor extreme_weight = truth.new_full(truth.sizes(), settings.beta);
  if (settings.loss == "tiered" || settings.loss == "aggressive") {
    // Warmest first, so that a pixel ends with the weight of its coldest tier.
    std::map<double, double, std::greater<>> tiers;
    for (size_t tier = 0; tier < settings.tiers_k.size(); ++tier)
      tiers[settings.tiers_k[tier]] = settings.tier_weights[tier];
    for (const auto& [limit_k, weight] : tiers)
      extreme_weight.masked_fill_(truth.le(limit_k), settings.beta * weight);
  }
  const at::Tensor errors = extreme_error.square()
                                .mul(extreme_weight)
                                .add(background_error.square(), settings.background_weight)
                                .add(background_error.add(extreme_error).square(), settings.sum_weight);
  return {errors.mul(present).sum(), present.sum()};
}

}  // namespace dart
