#include "common/scores/calibration.h"

#include <algorithm>

#include "common/scores/ensemble.h"

namespace dart {

EventRule EventRule::by_share(double threshold, size_t members) {
  EventRule rule{threshold, static_cast<int>((members + 1) / 2), {}};
  for (size_t count = 0; count <= members; ++count)
    rule.probabilities.push_back(static_cast<float>(count) / static_cast<float>(members));
  return rule;
}

Array Inflation::apply(Array members, const Target& target) const {
  if (pattern == 1 && shift == 1) return members;
  members = target.transformed(std::move(members));
  const std::vector<float> mean = ensemble_mean(members);
  const double centre = present_sum(mean);
  const auto factor = static_cast<float>(pattern);
  for (size_t member = 0; member < members.shape[0]; ++member) {
    const auto values = members.plane(member);
    const auto offset =
        static_cast<float>((shift - pattern) * (present_sum(values) - centre) / present_count(mean));
    for (size_t pixel = 0; pixel < mean.size(); ++pixel)
      values[pixel] = mean[pixel] + factor * (values[pixel] - mean[pixel]) + offset;
  }
  return target.physical(std::move(members));
}

Calibration Calibration::read(const fs::path& quantile_map, const fs::path& ensemble, const Target& target) {
  Calibration calibration{QuantileMap(quantile_map, target)};
  if (!fs::exists(ensemble)) return calibration;
  const Json stored = read_json(ensemble);
  calibration.inflation = stored.at("inflation");
  for (const Json& rule : stored.at("rules"))
    calibration.rules.push_back(
        {rule.at(target.column("threshold")), rule.at("least_members"), rule.at("probabilities")});
  return calibration;
}

Json Calibration::ensemble_json() const {
  Json stored{{"inflation", inflation}};
  for (const auto& [threshold, least_members, probabilities] : rules) {
    stored["rules"].push_back({{map.target().column("threshold"), threshold},
                               {"least_members", least_members},
                               {"probabilities", probabilities}});
  }
  return stored;
}

Array Calibration::apply(Array members) const {
  members = inflation.apply(std::move(members), map.target());
  members.values = map.apply(members.values);
  return members;
}

EventRule Calibration::rule(double threshold, size_t members) const {
  EventRule rule = EventRule::by_share(threshold, members);
  if (rules.empty() || members == 1) return rule;
  const auto fitted = std::ranges::find(rules, threshold, &EventRule::threshold);
  if (fitted == rules.end())
    throw InputError(
        "the calibration was not fitted at {}; rerun dart-calibrate, or restore verify.thresholds",
        map.target().amount(threshold));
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
  std::ranges::transform(thresholds, all.begin(), [&](double threshold) { return rule(threshold, members); });
  return all;
}

std::vector<float> event_field(const std::vector<int>& counts, const EventRule& rule) {
  std::vector<float> field(counts.size());
  std::ranges::transform(counts, field.begin(), [least = rule.least_members](int count) {
    return count >= least ? kSureEvent : kNoEvent;
  });
  return field;
}

}  // namespace dart
