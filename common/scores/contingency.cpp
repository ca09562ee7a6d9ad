#include "common/scores/contingency.h"

#include <cmath>

#include <cmath>

#include "common/arrays/array.h"
#include "common/core/vectorised.h"

namespace dart {
namespace {

/// Calls `formula` with hits a, false alarms b, misses c and correct negatives d.
template <auto formula>
double score(const Contingency& table) {
  return formula(static_cast<double>(table.hits), static_cast<double>(table.false_alarms),
                 static_cast<double>(table.misses), static_cast<double>(table.correct_negatives));
}

double csi(double a, double b, double c, double /*d*/) { return ratio_of(a, a + b + c); }
double pod(double a, double /*b*/, double c, double /*d*/) { return ratio_of(a, a + c); }
double far(double a, double b, double /*c*/, double /*d*/) { return ratio_of(b, a + b); }
double bias(double a, double b, double c, double /*d*/) { return ratio_of(a + b, a + c); }

/// (a - r) / (a + b + c - r) with r = (a + b)(a + c) / n, multiplied through by n so that no skill is exactly
/// 0.
double ets(double a, double b, double c, double d) {
  return ratio_of(a * d - b * c, a * d - b * c + (b + c) * (a + b + c + d));
}

double hss(double a, double b, double c, double d) {
  return ratio_of(2 * (a * d - b * c), (a + c) * (c + d) + (a + b) * (b + d));
}

}  // namespace

double ratio_of(double numerator, double denominator) {
  return denominator == 0 ? kUndefined : numerator / denominator;
}

const std::array<EventMetric, 6> kEventMetrics{{{"csi", score<csi>, 0, 1},
                                                {"ets", score<ets>, -1.0 / 3, 1},
                                                {"hss", score<hss>, -1, 1},
                                                {"pod", score<pod>, 0, 1},
                                                {"far", score<far>, 0, 1},
                                                {"bias", score<bias>, 0, HUGE_VAL}}};

DART_VECTORISED void Contingency::add(std::span<const float> forecast, std::span<const float> observed,
                                      double threshold) {
  // Any comparison with NaN is false, so a missing pixel is neither a yes nor a no.
  const auto limit = static_cast<float>(threshold);
  int both = 0;
  int forecast_only = 0;
  int observed_only = 0;
  int neither = 0;
  for (size_t pixel = 0; pixel < observed.size(); ++pixel) {
    const int forecast_yes = forecast[pixel] <= limit ? 1 : 0;
    const int forecast_no = forecast[pixel] > limit ? 1 : 0;
    const int observed_yes = observed[pixel] <= limit ? 1 : 0;
    const int observed_no = observed[pixel] > limit ? 1 : 0;
    both += forecast_yes & observed_yes;
    forecast_only += forecast_yes & observed_no;
    observed_only += forecast_no & observed_yes;
    neither += forecast_no & observed_no;
  }
  merge({both, forecast_only, observed_only, neither});
}

void Contingency::merge(const Contingency& other) {
  hits += other.hits;
  false_alarms += other.false_alarms;
  misses += other.misses;
  correct_negatives += other.correct_negatives;
}

DART_VECTORISED double event_share(std::span<const float> values, double threshold, const Target& target) {
  const float sign = target.sign();
  const float limit = sign * static_cast<float>(threshold);
  int events = 0;
  int present = 0;
  for (const float value : values) {
    events += sign * value <= limit ? 1 : 0;
    present += std::isnan(value) ? 0 : 1;
  }
  return present == 0 ? 0 : static_cast<double>(events) / present;
}

}  // namespace dart
