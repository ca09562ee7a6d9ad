#pragma once

#include "common/arrays/npy.h"
#include "common/dataset/model_card.h"

// Each method fits the training samples, and gives the tensors that docs/models.md lists.
namespace dart {

struct TrainingSet {
  ModelSettings settings;
  ModelCard card;
  SampleFolder folder;
  SampleGrids grids;
  std::vector<size_t> channels;
  std::vector<Time> times;
  int threads = 1;

  /// (C, h, w) in physical units.
  [[nodiscard]] Array inputs(size_t scene) const {
    return read_inputs(folder.coarse(times[scene]), grids.coarse_shape(), channels);
  }
  /// (H, W), transformed.
  [[nodiscard]] Array target(size_t scene) const {
    return card.quantity.transformed(read_npy(folder.target(times[scene]), grids.target.shape()));
  }
};

struct Fit {
  std::map<std::string, Array> tensors;
  Json choice = Json::object();  ///< what the fit picked, for model.json
};

Fit fit_mos(const TrainingSet& set);
Fit fit_ridge(const TrainingSet& set);
Fit fit_bicubic(const TrainingSet& set);
Fit fit_forest(const TrainingSet& set);
Fit fit_svr(const TrainingSet& set);

}  // namespace dart
