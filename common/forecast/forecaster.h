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
  Forecaster(ModelCard card, const fs::path& weights, const Compute& compute);

  [[nodiscard]] const ModelCard& card() const { return card_; }

  [[nodiscard]] at::Device device() const { return network_ ? network_->compute().device : at::kCPU; }

  /// From each scene's inputs on the coarse grid, (C, h, w), to the transformed quantity. A scene's stream
  /// decides its member of a probabilistic network. With `whole_only`, there is no extreme part.
  [[nodiscard]] std::vector<Forecast> operator()(const std::vector<Array>& inputs,
                                                 const std::vector<uint64_t>& streams,
                                                 const Disturbance& disturbance, bool whole_only,
                                                 int threads) const;

  /// A network's parameters that match any of the patterns. Running statistics are not among them.
  [[nodiscard]] std::vector<std::string> parameters(const std::vector<std::string>& patterns,
                                                    bool kernels_only) const;

  /// Gives those parameters their stored values times 1 + sigma x noise, and all others their stored values.
  void perturb(const std::vector<std::string>& names, double sigma, uint64_t stream, int threads);

 private:
  ModelCard card_;
  ClassicalMethod classical_;
  std::unique_ptr<Model> network_;
  Tensors stored_;  ///< of each parameter that has ever been perturbed
  std::vector<std::string> perturbed_;
};

}  // namespace dart
