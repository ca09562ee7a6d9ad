#pragma once

#include <vector>

#include "common/network/layers.h"

namespace dart {

/// AdamW with the gradient's norm clipped. It moves the parameters into one flat tensor, so that a step is a
/// few kernels, and it never waits for the device.
class Optimiser {
 public:
  Optimiser(Weights& weights, double weight_decay, double clip_norm);

  /// Uses up the gradients of the last backward pass.
  void step(const at::Tensor& learning_rate);

  /// All the parameters.
  [[nodiscard]] const at::Tensor& values() const { return values_; }

  /// The moments and the count of steps, sharing their memory.
  [[nodiscard]] Tensors state() const;

 private:
  double weight_decay_;
  double clip_norm_;
  std::vector<at::Tensor> parameters_;
  std::vector<at::Tensor> gradient_places_;
  at::Tensor values_;
  at::Tensor gradients_;
  at::Tensor first_moments_;
  at::Tensor second_moments_;
  at::Tensor steps_;
};

}  // namespace dart
