#pragma once

#include <span>

namespace dart {

/// Count, mean and spread of the values that are not NaN. Parts merge exactly (Chan, Golub and LeVeque).
struct Moments {
  double count = 0;
  double mean = 0;
  double squared_deviations = 0;

  static Moments of(std::span<const float> values);

  void merge(const Moments& other);

  /// Dividing by n, as NumPy does.
  [[nodiscard]] double deviation() const;
};

}  // namespace dart
