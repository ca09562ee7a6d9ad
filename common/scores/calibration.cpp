#include "common/scores/calibration.h"

#include <algorithm>

#include "common/scores/ensemble.h"

namespace dart {

EventRule EventRule::by_share(double threshold_k, size_t members) {
  EventRule rule{threshold_k, static_cast<int>((members + 1) / 2), {}};
  for (size_t count = 0; count <= members; ++count)
    rule.probabilities.push_back(static_cast<float>(count) / static_cast<float>(members));
  return rule;
}

Array Inflation::apply(Array members) const {
  if (pattern == 1 && shift == 1) return members;
  const std::vector<float> mean = ensemble_mean(members);
  const double centre = present_sum(mean);
  const auto factor = static_cast<float>(pattern);
  for (size_t member = 0; member < members.shape[0]; ++member) {
    const auto values = members.plane(member);
    const auto offset = static_cast<float>((shift - pattern) * (present_sum(values) - centre) /
                                           static_cast<double>(mean.size()));
    for (size_t pixel = 0; pixel < mean.size(); ++pixel)
      values[pixel] = mean[pixel] + factor * (values[pixel] - mean[pixel]) + offset;
  }
  return members;
}

Calibration Calibration::read(const fs::path& quantile_map, const fs::path& ensemble) {
  if (!fs::exists(ensemble)) return {QuantileMap(quantile_map)};
  const Json stored = read_json(ensemble);
  return {QuantileMap(quantile_map), stored.at("inflation"), stored.at("rules")};
}

Array Calibration::apply(Array members) const {
  members = inflation.apply(std::move(members));
  members.values = map.apply(members.values);
  return members;
}

EventRule Calibration::rule(double threshold_k, size_t members) const {
  EventRule rule = EventRule::by_share(threshold_k, members);
  if (rules.empty() || members == 1) return rule;
  const auto fitted = std::ranges::find(rules, threshold_k, &EventRule::threshold_k);
  if (fitted == rules.end())
    throw InputError(
        "the calibration was not fitted at {:g} K; rerun dart-calibrate, or restore verify.thresholds",
        threshold_k);
  const size_t size = fitted->probabilities.size() - 1;
  rule.least_members =
      static_cast<int>(std::max<size_t>((fitted->least_members * members + size / 2) / size, 1));
  for (size_t count = 0; count <= members; ++count) {
    const size_t below = count * size / members;
    rule.probabilities[count] =
        std::lerp(fitted->probabilities[below], fitted->probabilities[std::min(below + 1, size)],
                  static_cast<float>(count * size % members) / static_cast<float>(members));
  }
  return rule;
}

std::vector<EventRule> Calibration::rules_for(const std::vector<double>& thresholds, size_t members) const {
  std::vector<EventRule> all(thresholds.size());
  std::ranges::transform(thresholds, all.begin(),
                         [&](double threshold_k) { return rule(threshold_k, members); });
  return all;
}

std::vector<float> event_field(const std::vector<int>& counts, const EventRule& rule) {
  std::vector<float> field(counts.size());
  std::ranges::transform(counts, field.begin(),
                         [least = rule.least_members](int count) { return count >= least ? 0.0F : 1000.0F; });
  return field;
}

}  // namespace dart
