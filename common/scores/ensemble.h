#pragma once

#include <span>
#include <vector>

#include "common/arrays/target.h"

// Members are (M, pixels...).
namespace dart {

/// Missing where any member is.
std::vector<float> ensemble_mean(const Array& members);

/// How many members reach the threshold, at each pixel.
std::vector<int> event_counts(const Array& members, double threshold, const Target& target);

enum CrpsMap : char { kFairCrps, kEmpiricalCrps, kFirstTail };

/// The CRPS at each pixel, over the members that have a value there: (2 + tails, pixels). The fair one is
/// that of the distribution which they were drawn from, and the empirical one that of the members as they
/// stand. Then comes the fair one's part at or below each of `tails`. `pair_weight` scales the fair scores'
/// term between members.
Array crps_maps(const Array& members, std::span<const float> observed, const std::vector<double>& tails = {},
                double pair_weight = 1);

/// Of the values that are not missing.
double present_sum(std::span<const float> values);
double present_count(std::span<const float> values);

/// The two sides of the spread-skill ratio, summed over pixels and scenes.
struct SpreadAndError {
  double variance = 0;  ///< times (M + 1) / M, so that it equals the other for a perfect ensemble of any size
  double squared_error = 0;  ///< of the members' mean

  void add(const Array& members, std::span<const float> mean, std::span<const float> observed);

  /// The same for each member's mean over the scene.
  void add_scene_means(const Array& members, std::span<const float> observed);

  void merge(const SpreadAndError& other);
  [[nodiscard]] double ratio() const;
};

/// That variance at each pixel.
std::vector<float> ensemble_variance(const Array& members, std::span<const float> mean);

}  // namespace dart
