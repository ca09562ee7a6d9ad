#pragma once

#include <functional>

#include "common/dataset/model_card.h"
#include "common/network/model.h"

namespace dart {

struct Forecast {
  Array values;   ///< (H, W), or (M, H, W) for an ensemble
  Array extreme;  ///< what DART's extreme decoder adds to its background; empty for other models
};

/// From the transformed quantity to physical values within its range, and missing under the model's mask.
/// Nothing if the forecast is not finite.
std::optional<Forecast> physical_forecast(Forecast transformed, const ModelCard& card);

/// From inputs on the coarse grid, (C, h, w), to the transformed quantity, (H, W).
using ClassicalMethod = std::function<Array(const Array& inputs)>;

ClassicalMethod classical_method(const ModelCard& card, Safetensors weights, const fs::path& origin);

/// One stored model of any kind. Classical ones run on the CPU.
class Forecaster {
 public:
  Forecaster(ModelCard card, fs::path weights, const Compute& compute);

  [[nodiscard]] const ModelCard& card() const { return card_; }

  /// From its inputs on the coarse grid, (C, h, w), to the transformed quantity. Safe from any thread.
  [[nodiscard]] Forecast operator()(const Array& inputs, const Chance& chance = {}) const;

  /// A network's parameters that match any of the patterns. Running statistics are not among them.
  [[nodiscard]] std::vector<std::string> parameters(const std::vector<std::string>& patterns,
                                                    bool kernels_only) const;

  /// Gives those parameters their stored values times 1 + sigma x noise, and all others their stored values.
  void perturb(const std::vector<std::string>& names, double sigma, uint64_t stream, int threads);

 private:
  ModelCard card_;
  fs::path origin_;
  ClassicalMethod classical_;
  std::unique_ptr<Model> network_;
  Safetensors stored_;  ///< read at the first perturbation
  std::vector<std::string> perturbed_;
};

}  // namespace dart
