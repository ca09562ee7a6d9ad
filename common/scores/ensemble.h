#pragma once

#include <span>
#include <vector>

#include "common/arrays/array.h"

// Members are (M, pixels...) in kelvin.
namespace dart {

/// Missing where any member is.
std::vector<float> ensemble_mean(const Array& members);

/// How many members are at or below the threshold, at each pixel.
std::vector<int> cold_counts(const Array& members, double threshold_k);

/// The fair CRPS at each pixel, over the members that have a value there: (1 + tails, pixels). The first map
/// is the whole score. Each other is its part at or below one of `tails_k`.
Array fair_crps(const Array& members, std::span<const float> observed,
                const std::vector<double>& tails_k = {});

/// Of the values that are not missing.
double present_sum(std::span<const float> values);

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
