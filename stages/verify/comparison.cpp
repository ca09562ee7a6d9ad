#include "stages/verify/comparison.h"

#include <cmath>

#include "common/scores/ensemble.h"

namespace dart {

Comparison::Comparison(size_t scene, Array members, Array observed, const std::vector<EventRule>& rules)
    : scene(scene), members(std::move(members)), observed(std::move(observed)) {
  if (size() > 1) mean_ = ensemble_mean(this->members);
  const std::span<const float> forecast = mean();
  const std::span<float> actual = this->observed.values;
  int present = 0;
  for (size_t pixel = 0; pixel < actual.size(); ++pixel) {
    present += std::isnan(actual[pixel]) ? 0 : 1;
    actual[pixel] = std::isnan(forecast[pixel]) ? kMissing : actual[pixel];
  }
  observed_pixels = present;
  for (const EventRule& rule : size() > 1 ? std::span(rules) : std::span<const EventRule>()) {
    const std::vector<int>& cold = counts.emplace_back(cold_counts(this->members, rule.threshold_k));
    events_.push_back(event_field(cold, rule));
    std::ranges::transform(cold, probabilities.emplace_back(cold.size()).begin(),
                           [&](int count) { return rule.probabilities[count]; });
  }
}

}  // namespace dart
