#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "common/arrays/target.h"

// On oriented values, an event is a pixel at or below a threshold. A pixel that is missing on either side
// counts nowhere.
namespace dart {

/// NaN where the denominator is zero.
double ratio_of(double numerator, double denominator);

struct Contingency {
  int64_t hits = 0;
  int64_t false_alarms = 0;
  int64_t misses = 0;
  int64_t correct_negatives = 0;

  void add(std::span<const float> forecast, std::span<const float> observed, double threshold);
  void merge(const Contingency& other);

  [[nodiscard]] int64_t total() const { return hits + false_alarms + misses + correct_negatives; }
};

/// A score of a contingency table: NaN where its denominator is zero.
struct EventMetric {
  std::string_view name;
  double (*of)(const Contingency&);
  double least;
  double most;
};

/// csi, ets, hss, pod, far and bias.
extern const std::array<EventMetric, 6> kEventMetrics;

/// The share, from 0 to 1, of present pixels that are events; 0 if none is present.
double event_share(std::span<const float> values, double threshold, const Target& target);

}  // namespace dart
