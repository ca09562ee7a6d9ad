#pragma once

#include <functional>

#include "common/dataset/model_card.h"
#include "common/network/device.h"

namespace dart {

struct Forecast {
  Array kelvin;   ///< (H, W)
  Array extreme;  ///< DART's residual below its background; empty for other models
};

/// From a model's inputs on the coarse grid, (C, h, w). Safe from any thread.
using Forecaster = std::function<Forecast(const Array& inputs)>;

/// For a model of any kind. Classical ones run on the CPU.
Forecaster load_forecaster(const ModelCard& card, const fs::path& weights, const Compute& compute);

Forecaster classical_forecaster(const ModelCard& card, Safetensors weights, const fs::path& origin);

}  // namespace dart
