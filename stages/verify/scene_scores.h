#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/arrays/array.h"
#include "common/scores/contingency.h"
#include "common/settings/study.h"

namespace dart {

/// All that the scores of some pixels are computed from.
struct Tally {
  std::vector<Contingency> tables;  ///< for each threshold
  SquaredError error;

  void merge(const Tally& other);
};

struct SceneScores {
  Tally all;
  std::optional<Tally> paper;  ///< of the central crop, if the paper's protocol keeps the scene
};

/// Both are (H, W) kelvin.
SceneScores score_scene(std::span<const float> forecast, const Array& observed,
                        const VerifySettings& settings);

/// What calling every pixel cold would score on the same pixels. It has no RMSE.
SceneScores every_pixel_cold(SceneScores scores);

}  // namespace dart
