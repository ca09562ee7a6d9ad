#include "stages/predict/forecaster.h"

#include "common/network/model.h"

namespace dart {

Forecaster load_forecaster(const ModelCard& card, const fs::path& weights, const Compute& compute) {
  Safetensors stored = Safetensors::parse(MappedFile(weights).bytes(), weights);
  if (is_classical(card.arch)) return classical_forecaster(card, std::move(stored), weights);
  const auto model = std::make_shared<Model>(card, compute, 0);
  load_tensors(model->weights().all(), stored, weights);
  return [model](const Array& inputs) {
    const at::Tensor parts =
        model->kelvin(to_tensor(inputs, model->compute().device).unsqueeze(0)).squeeze(0);
    return Forecast{to_array(parts.sum(0)), parts.size(0) == 2 ? to_array(parts[1]) : Array()};
  };
}

}  // namespace dart
