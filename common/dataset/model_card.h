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
  double target_mean = 0;  ///< of the transformed quantity
  double target_std = 1;
  Grid coarse_grid;
  Grid target_grid;
  bool probabilistic = false;  ///< each pass gives a member
  Target quantity;
  int cell_features = 0;  ///< weights of each cell of the target grid
  int whole_map = 0;      ///< width of the layers that see the whole coarse map
  std::vector<std::string> static_inputs;
  std::vector<std::string> inputs_with_gaps;  ///< in training, so they may have them in a forecast

  // These two are kept with the weights, as `static.*`, and `read_maps` fills them in.
  Array static_maps;  ///< the static inputs on the target grid, (S, H, W)
  Array mask;  ///< (H, W): NaN where no training scene had a value, else 0. Empty if there is no such pixel

  void read_maps(const Safetensors& weights, const fs::path& origin);
  /// Standardised, with 0 for missing: (S, H, W).
  [[nodiscard]] Array standard_static_maps() const;
  /// The place in `inputs` of each static one.
  [[nodiscard]] std::vector<size_t> static_places() const;
};

void to_json(Json& json, const ModelCard& card);
void from_json(const Json& json, ModelCard& card);

/// A model's settings, with what they leave to the data filled in: the depth from the grid, and the levels of
/// the loss and the sampler from the thresholds.
ModelSettings settled_settings(Stage& stage, const std::string& name);

/// The settings that shape its weights, as model.json holds them.
Json fitting_values(const ModelSettings& settings);

/// From a model's settings and the study's data set.
ModelCard new_card(Stage& stage, const std::string& name);

/// The static inputs and the mask, as a model keeps them. `sample` is any of the data set's.
Safetensors maps_of(Stage& stage, const ModelCard& card, Time sample);

/// The job that fits a model to the training and validation samples of `seen`, still without its function.
Job fitting_job(Stage& stage, const std::string& name, const Split& seen);

/// Writes weights.safetensors, and model.json from the card and whatever else `description` holds.
void write_model(Stage& stage, const std::string& name, const Split& seen, Json description,
                 Safetensors weights, Outputs& out);

}  // namespace dart
