#pragma once

#include "common/dataset/model_card.h"
#include "common/scores/logistic.h"

namespace dart {

/// The probabilities that an ensemble has to beat: for each threshold, one logistic regression on all the
/// predictors at a pixel.
class LogisticRival {
 public:
  LogisticRival(Stage& stage, const Thresholds& thresholds, const std::vector<Time>& train, int threads);

  /// For each threshold, (H x W).
  [[nodiscard]] std::vector<std::vector<float>> probabilities(Time time) const;

 private:
  [[nodiscard]] Array inputs(Time time) const;

  SampleFolder samples_;
  SampleGrids grids_;
  ModelCard card_;
  std::vector<Logistic> fits_;
};

}  // namespace dart
