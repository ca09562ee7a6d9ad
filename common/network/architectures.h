#pragma once

#include "common/dataset/model_card.h"
#include "common/network/layers.h"

namespace dart {

/// The card's architecture on normalised inputs (N, C, H, W). Gives parts (N, P, H, W), whose sum is the
/// forecast.
at::Tensor run_network(Layers& layers, const at::Tensor& inputs, const ModelCard& card);

}  // namespace dart
