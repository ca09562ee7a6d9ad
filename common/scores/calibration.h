#pragma once

#include "common/arrays/array.h"
#include "common/core/json.h"
#include "common/scores/quantile_map.h"

namespace dart {

/// What a number of cold members means, at one threshold.
struct EventRule {
  double threshold_k = 0;
  int least_members = 1;             ///< for a yes-or-no forecast to say yes
  std::vector<float> probabilities;  ///< for 0 to M members

  /// Uncalibrated: the members' share, and yes from half of them.
  static EventRule by_share(double threshold_k, size_t members);
};

// NOLINTNEXTLINE: the library's macro
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EventRule, threshold_k, least_members, probabilities)

/// Factors on each member's departure from the members' mean. Perturbed weights shift whole scenes, so that
/// part has its own.
struct Inflation {
  double pattern = 1;
  double shift = 1;

  [[nodiscard]] Array apply(Array members) const;
};

// NOLINTNEXTLINE: the library's macro
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inflation, pattern, shift)

/// What dart-calibrate fits for one model.
struct Calibration {
  QuantileMap map;
  Inflation inflation;
  std::vector<EventRule> rules;  ///< none for a single forecast

  /// Reads the quantile map, and the ensemble's part if that file exists.
  static Calibration read(const fs::path& quantile_map, const fs::path& ensemble);

  /// (M, H, W), with M = 1 for a single forecast.
  [[nodiscard]] Array apply(Array members) const;

  /// For another number of members than it was fitted to, a rule goes by their share. Throws for a threshold
  /// that it was not fitted to.
  [[nodiscard]] EventRule rule(double threshold_k, size_t members) const;
  [[nodiscard]] std::vector<EventRule> rules_for(const std::vector<double>& thresholds, size_t members) const;
};

/// Below any threshold where the rule says yes, and above any where it says no, so that it is scored like a
/// temperature.
std::vector<float> event_field(const std::vector<int>& counts, const EventRule& rule);

}  // namespace dart
