#pragma once

#include <cmath>
#include <functional>
#include <string>

#include "common/scores/bootstrap.h"
#include "common/scores/contingency.h"
#include "common/settings/study.h"
#include "stages/verify/comparison.h"
#include "stages/verify/scales.h"

// Every score is a function of sums over pixels. Sums of scenes add up, so pooling, strata and the bootstrap
// are the same for all. Values and thresholds are oriented, so that an event is always at or below.
namespace dart {

constexpr Interval kShare{0, 1};
constexpr Interval kSkill{-HUGE_VAL, 1};
constexpr Interval kSigned{-1, 1};
constexpr Interval kPositive{0, HUGE_VAL};
constexpr Interval kAnyValue{-HUGE_VAL, HUGE_VAL};

/// One score, or with `x` one point of a curve.
struct Score {
  std::string_view metric;
  double value = kUndefined;
  Interval range;                 ///< that it can take
  double threshold = kUndefined;  ///< oriented, unlike the value and `x`
  double x = kUndefined;
};

using Scores = std::vector<Score>;
using Sums = std::span<double>;
using Totals = std::span<const double>;

/// Scores that share their sums.
struct Family {
  std::string name;
  size_t size = 0;  ///< of its sums
  std::function<void(const Comparison&, Sums)> add;
  std::function<void(Totals, Scores&)> evaluate;  ///< appends the same metrics whatever the sums

  /// For a score of a path in time: what it keeps of each scene, and its sums from those of consecutive
  /// scenes.
  std::function<Array(const Comparison&)> probe;
  std::function<void(std::span<const Array>, Sums)> add_path;
};

/// What the families are made for.
struct Scope {
  VerifySettings settings;
  Target target;
  std::vector<double> thresholds;
  double headline = 0;
  Shape shape;
  size_t members = 1;
  Survey observed;  ///< empty where no score needs it
  Scales scales;

  [[nodiscard]] size_t levels() const { return thresholds.size(); }
  [[nodiscard]] size_t headline_level() const {
    return std::ranges::find(thresholds, headline) - thresholds.begin();
  }
};

// pixel_scores.cpp
Family event_family(const Scope& scope);
Family error_family(const Scope& scope);
Family roc_family(const Scope& scope);
Family distribution_family(const Scope& scope);

/// One threshold's table, from the sums of the event family.
Contingency table_in(Totals sums, size_t level);

// window_scores.cpp
Family fss_family(const Scope& scope);
Family ssim_family(const Scope& scope);

// spectra.cpp and objects.cpp
Family spectrum_family(const Scope& scope);
Family object_family(const Scope& scope);

// ensemble_scores.cpp
Family crps_family(const Scope& scope);
Family tail_family(const Scope& scope);
Family spread_family(const Scope& scope);
Family rank_family(const Scope& scope);
Family brier_family(const Scope& scope);

// multivariate_scores.cpp
Family energy_family(const Scope& scope);
Family variogram_family(const Scope& scope);
Family signature_family(const Scope& scope);

}  // namespace dart
