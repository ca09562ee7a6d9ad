#pragma once

#include <span>
#include <vector>

#include "common/arrays/array.h"

namespace dart {

/// A logistic regression.
struct Logistic {
  std::vector<double> weights;  ///< the intercept, then one for each feature

  /// Each row of `features` stands for some `cases`, of which some were `events`.
  static Logistic fit(const Array& features, const std::vector<double>& events,
                      const std::vector<double>& cases);

  [[nodiscard]] float probability(std::span<const float> features) const;
};

}  // namespace dart
