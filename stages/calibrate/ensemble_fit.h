#pragma once

#include <functional>

#include "common/scores/calibration.h"

namespace dart {

/// The validation scenes of one model, read from any thread.
struct Validation {
  size_t scenes = 0;
  size_t members = 1;
  std::function<Array(size_t)> forecast;  ///< (M, H, W)
  std::function<Array(size_t)> observed;
  int threads = 1;
};

/// The inflation under which the members, once quantile-mapped, have the least CRPS, and their scene means
/// the spread of their errors.
Inflation fit_inflation(const Validation& validation, const Target& target, const PairedHistograms& empty);

/// For each threshold: how many members with the event give a bias of 1, and how often the event followed
/// each number of them.
std::vector<EventRule> fit_rules(const Validation& validation, const Calibration& calibration,
                                 const std::vector<double>& thresholds);

}  // namespace dart
