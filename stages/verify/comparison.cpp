#include "stages/verify/comparison.h"

#include <cmath>

#include "common/scores/ensemble.h"

namespace dart {

Comparison::Comparison(size_t scene, Array members, Array observed, std::vector<EventRule> rules)
    : scene(scene), members(std::move(members)), observed(std::move(observed)), rules(std::move(rules)) {
  if (size() > 1) mean_ = ensemble_mean(this->members);
  const std::span<const float> forecast = mean();
  const std::span<float> actual = this->observed.values;
  int present = 0;
  for (size_t pixel = 0; pixel < actual.size(); ++pixel) {
    present += std::isnan(actual[pixel]) ? 0 : 1;
    actual[pixel] = std::isnan(forecast[pixel]) ? kMissing : actual[pixel];
  }
  observed_pixels = present;
  if (size() == 1) return;
  for (const EventRule& rule : this->rules) {
    const std::vector<int>& votes =
        counts.emplace_back(event_counts(this->members, rule.threshold, Target{}));
    events_.push_back(event_field(votes, rule));
    std::ranges::transform(votes, probabilities.emplace_back(votes.size()).begin(),
                           [&](int count) { return rule.probabilities[count]; });
  }
}

Comparison Comparison::of(const Target& target, size_t scene, Array members, Array observed,
                          std::vector<EventRule> rules) {
  for (EventRule& rule : rules) rule.threshold = target.oriented(rule.threshold);
  return {scene, target.oriented(std::move(members)), target.oriented(std::move(observed)), std::move(rules)};
}

}  // namespace dart
