#include "stages/verify/scene_scores.h"

#include <algorithm>

namespace dart {
namespace {

// The paper's protocol.
constexpr size_t kCropSide = 256;
constexpr double kLeastColdShare = 0.01;

Tally tally_of(std::span<const float> forecast, std::span<const float> observed,
               const std::vector<double>& thresholds) {
  Tally tally{std::vector<Contingency>(thresholds.size()), {}};
  for (size_t level = 0; level < thresholds.size(); ++level)
    tally.tables[level].add(forecast, observed, thresholds[level]);
  tally.error.add(forecast, observed);
  return tally;
}

std::vector<float> central_crop(std::span<const float> map, const Shape& shape) {
  const size_t rows = std::min(shape[0], kCropSide);
  const size_t columns = std::min(shape[1], kCropSide);
  std::vector<float> crop;
  crop.reserve(rows * columns);
  for (size_t row = 0; row < rows; ++row) {
    const auto line =
        map.subspan(((shape[0] - rows) / 2 + row) * shape[1] + (shape[1] - columns) / 2, columns);
    crop.insert(crop.end(), line.begin(), line.end());
  }
  return crop;
}

void call_all_cold(Tally& tally) {
  for (Contingency& table : tally.tables)
    table = {table.hits + table.misses, table.false_alarms + table.correct_negatives, 0, 0};
  tally.error = {};
}

}  // namespace

void Tally::merge(const Tally& other) {
  tables.resize(other.tables.size());
  for (size_t level = 0; level < tables.size(); ++level) tables[level].merge(other.tables[level]);
  error.merge(other.error);
}

SceneScores score_scene(std::span<const float> forecast, const Array& observed,
                        const VerifySettings& settings) {
  SceneScores scores{tally_of(forecast, observed.values, settings.thresholds), std::nullopt};
  const std::vector<float> crop = central_crop(observed.values, observed.shape);
  if (scores.all.error.count > 0 && cold_share(crop, settings.headline) >= kLeastColdShare) {
    scores.paper = tally_of(central_crop(forecast, observed.shape), crop, settings.thresholds);
  }
  return scores;
}

SceneScores every_pixel_cold(SceneScores scores) {
  call_all_cold(scores.all);
  if (scores.paper) call_all_cold(*scores.paper);
  return scores;
}

}  // namespace dart
