#pragma once

#include <ATen/core/Tensor.h>

#include "common/dataset/model_card.h"

namespace dart {

/// Scalars on the device. The loss is their ratio.
struct LossSums {
  at::Tensor weighted_errors;
  at::Tensor pixels;  ///< that are not missing

  [[nodiscard]] at::Tensor mean() const { return weighted_errors.div(pixels.clamp_min(1)); }
};

/// The loss of a network's normalised parts, (N, P, H, W), against the transformed truth, (N, H, W).
/// A probabilistic one gives two members of each scene, (2 N, 1, H, W).
LossSums loss_of(const at::Tensor& parts, const at::Tensor& target, const ModelSettings& settings,
                 const ModelCard& card);

}  // namespace dart
