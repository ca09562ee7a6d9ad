#include "stages/verify/score_maps.h"

namespace dart {
namespace {

constexpr float kStepsPerSquareUnit = 1024;
constexpr float kMostSteps = 4e12;  // so that a million scenes fit in a sum

}  // namespace

ScoreMaps::ScoreMaps(const Scope& scope)
    : scope_(scope),
      steps_per_square_(kStepsPerSquareUnit / (scope.scales.unit * scope.scales.unit)),
      scenes_(element_count(scope.shape)),
      hits_(scenes_),
      forecast_(scenes_),
      observed_(scenes_),
      squared_errors_(scenes_.size()) {}

void ScoreMaps::add(const Comparison& scene) {
  const auto limit = static_cast<float>(scope_.headline);
  const std::span<const float> events = scene.events(scope_.headline_level());
  const std::span<const float> mean = scene.mean();
  const std::span<const float> observed = scene.observed.values;
  const std::scoped_lock lock(mutex_);
#pragma omp simd
  for (size_t pixel = 0; pixel < observed.size(); ++pixel) {
    const int present = std::isnan(observed[pixel]) ? 0 : 1;
    const int said = events[pixel] <= limit ? present : 0;
    const int seen = observed[pixel] <= limit ? 1 : 0;
    scenes_[pixel] += present;
    hits_[pixel] += said & seen;
    forecast_[pixel] += said;
    observed_[pixel] += seen;
  }
  for (size_t pixel = 0; pixel < observed.size(); ++pixel) {
    const float error = mean[pixel] - observed[pixel];
    const float steps = error * error * steps_per_square_ + 0.5F;
    squared_errors_[pixel] += static_cast<int64_t>(std::isnan(steps) ? 0 : std::min(steps, kMostSteps));
  }
}

std::map<std::string, Array> ScoreMaps::maps() const {
  Array csi(scope_.shape);
  Array bias(scope_.shape);
  Array rmse(scope_.shape);
  for (size_t pixel = 0; pixel < scenes_.size(); ++pixel) {
    csi.values[pixel] =
        static_cast<float>(ratio_of(hits_[pixel], forecast_[pixel] + observed_[pixel] - hits_[pixel]));
    bias.values[pixel] = static_cast<float>(ratio_of(forecast_[pixel], observed_[pixel]));
    rmse.values[pixel] = static_cast<float>(
        std::sqrt(ratio_of(static_cast<double>(squared_errors_[pixel]) / steps_per_square_, scenes_[pixel])));
  }
  return {{"csi", csi}, {"bias", bias}, {"rmse", rmse}};
}

}  // namespace dart
