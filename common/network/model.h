#pragma once

#include "common/dataset/model_card.h"
#include "common/network/cell_head.h"
#include "common/network/device.h"
#include "common/network/stochastic_head.h"

namespace dart {

/// What is random about one pass.
struct Chance {
  at::Tensor streams;  ///< one for each sample; only a probabilistic network needs them
  Disturbance disturbance;
  double dropout = 0;  ///< in training, before the dense layer
  at::Tensor dropout_streams;

  /// In training: (N, 2), with 1 where a sample passes through the network upside down, and left to right.
  at::Tensor mirrors;
  at::Tensor mirror_marks;  ///< what tells the network of each: (2, width)
};

/// A network with its normalisation and its grids: from coarse fields to the target grid.
class Model {
 public:
  /// With first weights that `seed` decides. The card must have its maps.
  Model(ModelCard card, const Compute& compute, int seed);

  /// The model's inputs on the coarse grid, (N, C, h, w) in physical units, to its normalised parts on the
  /// target grid, (N, P, H, W), whose sum is the forecast. A missing input counts as its channel's mean.
  at::Tensor parts(const at::Tensor& coarse, Layers::Mode mode, const Chance& chance = {});

  /// Those parts in the transformed quantity. Safe from any thread.
  at::Tensor transformed(const at::Tensor& coarse, const Chance& chance = {});

  /// The quickest way outside training.
  [[nodiscard]] Layers::Mode resting_mode() const {
    return compute_.device.is_cpu() && !compute_.bfloat16 ? Layers::Mode::kFrozen : Layers::Mode::kInfer;
  }

  [[nodiscard]] const ModelCard& card() const { return card_; }
  [[nodiscard]] const Compute& compute() const { return compute_; }
  [[nodiscard]] Weights& weights() { return weights_; }

 private:
  [[nodiscard]] at::Tensor to_target_grid(const at::Tensor& coarse) const;

  ModelCard card_;
  Compute compute_;
  Weights weights_;
  std::optional<CellHead> cells_;
  std::optional<StochasticHead> head_;
  at::Tensor mean_;  ///< (C, 1, 1)
  at::Tensor deviation_;
  at::Tensor static_maps_;  ///< (1, S, H, W), for a network on the target grid
  at::Tensor static_places_;
  at::Tensor row_weights_;     ///< (H, h)
  at::Tensor column_weights_;  ///< (w, W)
};

}  // namespace dart
