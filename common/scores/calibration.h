#pragma once

#include "common/arrays/array.h"
#include "common/core/json.h"
#include "common/scores/quantile_map.h"

namespace dart {

/// What a number of members with the event means, at one threshold.
struct EventRule {
  double threshold = 0;
  int least_members = 1;             ///< for a yes-or-no forecast to say yes
  std::vector<float> probabilities;  ///< for 0 to M members

  /// Uncalibrated: the members' share, and yes from half of them.
  static EventRule by_share(double threshold, size_t members);
};

/// Factors on each member's departure from the members' mean. Perturbed weights shift whole scenes, so that
/// part has its own.
struct Inflation {
  double pattern = 1;
  double shift = 1;

  /// Physical to physical, though it widens the transformed values.
  [[nodiscard]] Array apply(Array members, const Target& target) const;
};

// NOLINTNEXTLINE: the library's macro
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inflation, pattern, shift)

/// What dart-calibrate fits for one model.
struct Calibration {
  QuantileMap map;
  Inflation inflation;
  std::vector<EventRule> rules;  ///< none for a single forecast

  /// Reads the quantile map, and the ensemble's part if that file exists.
  static Calibration read(const fs::path& quantile_map, const fs::path& ensemble, const Target& target);
  /// That part.
  [[nodiscard]] Json ensemble_json() const;

  /// (M, H, W), with M = 1 for a single forecast.
  [[nodiscard]] Array apply(Array members) const;

  /// For another number of members than it was fitted to, a rule goes by their share. Throws for a threshold
  /// that it was not fitted to.
  [[nodiscard]] EventRule rule(double threshold, size_t members) const;
  [[nodiscard]] std::vector<EventRule> rules_for(const std::vector<double>& thresholds, size_t members) const;
};

/// Oriented values beyond any threshold.
constexpr float kSureEvent = -1e36F;
constexpr float kNoEvent = 1e36F;

/// One of those two at each pixel, as the rule says yes or no, so that it is scored like any forecast.
std::vector<float> event_field(const std::vector<int>& counts, const EventRule& rule);

}  // namespace dart
