#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "common/arrays/target.h"
#include "common/scores/calibration.h"

namespace dart {

/// One scene's forecast beside its observation, in the forms that scores need. All of it is oriented.
struct Comparison {
  /// `members` is (M, H, W), with M = 1 for a single forecast. An ensemble needs a rule for each threshold.
  Comparison(size_t scene, Array members, Array observed, std::vector<EventRule> rules = {});

  /// The same from physical values and rules.
  static Comparison of(const Target& target, size_t scene, Array members, Array observed,
                       std::vector<EventRule> rules = {});

  size_t scene;  ///< seeds random choices
  Array members;
  Array observed;  ///< (H, W), and missing wherever either side is
  std::vector<EventRule> rules;
  size_t observed_pixels = 0;                     ///< that had a value in the observations alone
  std::vector<std::vector<int>> counts;           ///< of the members that have the event, for each threshold
  std::vector<std::vector<float>> probabilities;  ///< likewise
  std::span<const float> climatology_crps;        ///< may be empty

  /// A fair score credits the distances between members for the noise in their mean. Widening them about that
  /// mean adds none, so the credit must shrink, or it would reward the widening. This is the factor on those
  /// distances.
  double pair_weight = 1;
  void allow_for(const Inflation& inflation) {
    pair_weight =
        1 - (1 - std::min(1 / (inflation.pattern * inflation.pattern), 1.0)) / static_cast<double>(size());
  }

  [[nodiscard]] size_t rows() const { return observed.shape[0]; }
  [[nodiscard]] size_t columns() const { return observed.shape[1]; }
  [[nodiscard]] size_t size() const { return members.shape[0]; }

  /// The forecast, or the members' mean.
  [[nodiscard]] std::span<const float> mean() const { return size() == 1 ? members.values : mean_; }

  /// At or below a threshold where the forecast says yes. A mean would flatten an ensemble's extremes, so its
  /// members vote.
  [[nodiscard]] std::span<const float> events(size_t level) const {
    return size() == 1 ? members.values : events_[level];
  }

  /// The members whose patterns are scored, which costs too much for all of a large ensemble.
  [[nodiscard]] size_t patterned() const { return std::min<size_t>(size(), 10); }

 private:
  std::vector<float> mean_;
  std::vector<std::vector<float>> events_;
};

}  // namespace dart
