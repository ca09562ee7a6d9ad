#pragma once

#include <string>
#include <vector>

#include "common/arrays/safetensors.h"
#include "common/dataset/dataset.h"

namespace dart {

/// All that inference needs beside the weights; the core of model.json.
struct ModelCard {
  std::string arch;
  std::string grid;  ///< where the network runs: target or coarse
  int width = 0;     ///< 0 for a classical method
  int levels = 0;
  std::vector<std::string> inputs;
  std::vector<double> mean;  ///< of each input
  std::vector<double> std;
  double target_mean = 0;
  double target_std = 1;
  Grid coarse_grid;
  Grid target_grid;
  bool probabilistic = false;  ///< each pass gives a member
};

// NOLINTNEXTLINE: the library's macro
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelCard, arch, grid, width, levels, inputs, mean, std,
                                                target_mean, target_std, coarse_grid, target_grid,
                                                probabilistic)

/// The settings that shape its weights, as model.json holds them.
Json fitting_values(const ModelSettings& settings);

/// From a model's settings and the study's data set.
ModelCard new_card(Stage& stage, const std::string& name);

/// The job that fits a model to the training and validation samples of `seen`, still without its function.
Job fitting_job(Stage& stage, const std::string& name, const Split& seen);

/// Writes weights.safetensors, and model.json from the card and whatever else `description` holds.
void write_model(Stage& stage, const std::string& name, const Split& seen, Json description,
                 Safetensors weights, Outputs& out);

}  // namespace dart
