#include "common/kernels/differentiable.h"

#include <torch/csrc/autograd/custom_function.h>

namespace dart {
namespace {

struct Step : torch::CustomClassHolder {
  at::Tensor output;
  Backward backward;
  std::vector<size_t> tracked;  ///< the inputs that need a gradient
};

struct Custom : torch::autograd::Function<Custom> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, at::TensorList /*inputs*/,
                            const c10::intrusive_ptr<Step>& step) {
    context->saved_data["step"] = c10::IValue::make_capsule(step);
    return std::move(step->output);
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& gradients) {
    const auto step = c10::static_intrusive_pointer_cast<Step>(context->saved_data["step"].toCapsule());
    // The function goes, and with it the maps that it holds.
    const std::vector<at::Tensor> all = std::exchange(step->backward, {})(gradients[0]);
    torch::autograd::variable_list wanted(step->tracked.size() + 1);
    std::ranges::transform(step->tracked, wanted.begin(), [&](size_t input) { return all[input]; });
    return wanted;
  }
};

}  // namespace

at::Tensor differentiable(const at::Tensor& output, const std::vector<at::Tensor>& inputs,
                          Backward backward) {
  if (!at::GradMode::is_enabled()) return output;
  const auto step = c10::make_intrusive<Step>();
  std::vector<at::Tensor> tracked;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (!inputs[input].defined() || !inputs[input].requires_grad()) continue;
    tracked.push_back(inputs[input]);
    step->tracked.push_back(input);
  }
  // Another handle on its memory, so that `backward` may hold the output without a cycle.
  step->output = output.variable_data();
  step->backward = std::move(backward);
  return Custom::apply(at::TensorList(tracked), step);
}

}  // namespace dart
