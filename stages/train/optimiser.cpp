#include "stages/train/optimiser.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/_fused_adamw.h>

namespace dart {

Optimiser::Optimiser(Weights& weights, double weight_decay, double clip_norm)
    : weight_decay_(weight_decay), clip_norm_(clip_norm), values_(flatten_together(weights.parameters)) {
  for (at::Tensor* flat : {&gradients_, &first_moments_, &second_moments_})
    *flat = values_.new_zeros(values_.sizes());
  steps_ = values_.new_zeros({});
  for (auto& [name, tensor] : weights.parameters) {
    gradient_places_.push_back(
        gradients_.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset()));
    parameters_.push_back(tensor.requires_grad_());
  }
}

void Optimiser::step(const at::Tensor& learning_rate) {
  const at::NoGradGuard no_gradients;
  std::vector<at::Tensor> gradients;
  gradients.reserve(parameters_.size());
  for (const at::Tensor& parameter : parameters_)
    gradients.push_back(std::exchange(parameter.mutable_grad(), at::Tensor()));
  at::_foreach_copy_(gradient_places_, gradients);
  // The kernel divides the gradients by this, which clips them.
  const at::Tensor excess = gradients_.square().sum().sqrt_().add_(1e-6).div_(clip_norm_).clamp_min_(1);
  steps_.add_(1);
  at::_fused_adamw_({values_}, {gradients_}, {first_moments_}, {second_moments_}, {}, {steps_}, learning_rate,
                    0.9, 0.999, weight_decay_, 1e-8, false, false, excess);
}

Tensors Optimiser::state() const {
  return {{"first_moments", first_moments_}, {"second_moments", second_moments_}, {"steps", steps_}};
}

}  // namespace dart
