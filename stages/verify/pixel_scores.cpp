#include <numeric>

#include "common/core/vectorised.h"
#include "stages/verify/family.h"

// Scores that take each pixel alone.
namespace dart {
namespace {

enum Moment : char {
  kCount,
  kObservedCount,
  kAbsolute,
  kSquared,
  kForecast,
  kObserved,
  kForecastSquared,
  kObservedSquared,
  kMoments
};

DART_VECTORISED void add_moments(std::span<const float> forecast, std::span<const float> observed,
                                 float origin, Sums sums) {
  constexpr size_t kLanes = 64;
  std::array<std::array<double, kLanes>, kMoments> lanes{};
  for (size_t first = 0; first < observed.size(); first += kLanes) {
    for (size_t lane = 0; lane < std::min(kLanes, observed.size() - first); ++lane) {
      const float raw = observed[first + lane];
      const float shifted = forecast[first + lane] - origin;
      const double predicted = std::isnan(raw) ? 0.0F : shifted;
      const double actual = std::isnan(raw) ? 0.0F : raw - origin;
      lanes[kCount][lane] += std::isnan(raw) ? 0.0F : 1.0F;
      lanes[kAbsolute][lane] += std::abs(predicted - actual);
      lanes[kSquared][lane] += (predicted - actual) * (predicted - actual);
      lanes[kForecast][lane] += predicted;
      lanes[kObserved][lane] += actual;
      lanes[kForecastSquared][lane] += predicted * predicted;
      lanes[kObservedSquared][lane] += actual * actual;
    }
  }
  for (size_t moment = 0; moment < kMoments; ++moment)
    sums[moment] += std::accumulate(lanes[moment].begin(), lanes[moment].end(), 0.0);
}

/// The sum of squares about the mean; 0 for a constant, whatever rounding leaves.
double scatter(double squares, double sum, double count) {
  const double about_mean = squares - sum * sum / count;
  return about_mean > 1e-11 * squares ? about_mean : 0;
}

/// A forecast is ranked by the first level that it is at or below.
DART_VECTORISED std::vector<int> roc_bins(const std::vector<float>& places) {
  std::vector<int> bins(places.size());
  for (size_t pixel = 0; pixel < bins.size(); ++pixel)
    bins[pixel] = static_cast<int>(std::ceil(places[pixel]));
  return bins;
}

/// The `x` of each bin's point on the ROC curve, if it has one: the forecast value or the share of members
/// from which the answer is yes.
std::vector<double> roc_sweep(const Scope& scope) {
  const bool votes = scope.members > 1;
  std::vector<double> sweep(votes ? scope.members + 1 : scope.scales.ranking.size(), kUndefined);
  if (votes) {
    for (double bin = 0; double& x : sweep) x = 1 - bin++ / static_cast<double>(scope.members);
  } else {
    for (const size_t bin : scope.scales.shown) sweep[bin] = scope.target.oriented(scope.scales.ranking[bin]);
  }
  return sweep;
}

/// `pairs` has the non-events and the events of each bin, from the surest yes to the surest no.
void evaluate_roc(Totals pairs, const std::vector<double>& sweep, double threshold, Scores& scores) {
  double quiet = 0;
  double events = 0;
  double area = 0;
  for (size_t bin = 0; 2 * bin < pairs.size(); ++bin) {
    area += pairs[2 * bin] * (events + pairs[2 * bin + 1] / 2);
    quiet += pairs[2 * bin];
    events += pairs[2 * bin + 1];
  }
  scores.push_back({"auc", ratio_of(area, quiet * events), kShare, threshold});
  double false_alarms = 0;
  double hits = 0;
  for (size_t bin = 0; 2 * bin < pairs.size(); ++bin) {
    false_alarms += pairs[2 * bin];
    hits += pairs[2 * bin + 1];
    const double x = sweep[bin];
    if (std::isnan(x)) continue;
    scores.push_back({"roc_pofd", ratio_of(false_alarms, quiet), kShare, threshold, x});
    scores.push_back({"roc_pod", ratio_of(hits, events), kShare, threshold, x});
  }
}

/// The oriented values that a forecast can rightly have.
Range physical_range(const Target& target) {
  if (target.is_tbb()) return {160, 345};  // no infrared scene on Earth is colder or warmer
  const auto one = static_cast<float>(target.oriented(target.least));
  const auto other = static_cast<float>(target.oriented(target.most));
  return {std::min(one, other), std::max(one, other)};
}

double count_outside(std::span<const float> values, std::span<const float> observed, const Range& range) {
  int count = 0;
  for (size_t pixel = 0; pixel < values.size(); ++pixel) {
    count += ((values[pixel] < range.least ? 1 : 0) | (values[pixel] > range.most ? 1 : 0)) &
             (std::isnan(observed[pixel]) ? 0 : 1);
  }
  return count;
}

/// Each value is shared between its two nearest levels, which keeps the mean.
void add_to_levels(const std::vector<float>& places, std::span<const float> observed, Sums levels) {
  for (size_t pixel = 0; pixel < places.size(); ++pixel) {
    if (std::isnan(observed[pixel])) continue;
    const int level = std::min(static_cast<int>(places[pixel]), static_cast<int>(levels.size()) - 2);
    levels[level] += 1 - (places[pixel] - static_cast<float>(level));
    levels[level + 1] += places[pixel] - static_cast<float>(level);
  }
}

}  // namespace

Contingency table_in(Totals sums, size_t level) {
  const auto count = [&](size_t cell) { return static_cast<int64_t>(sums[4 * level + cell]); };
  return {count(0), count(1), count(2), count(3)};
}

Family event_family(const Scope& scope) {
  const std::vector<double> thresholds = scope.thresholds;
  return {
      "events", 4 * thresholds.size(),
      [=](const Comparison& scene, Sums sums) {
        for (size_t level = 0, cell = 0; level < thresholds.size(); ++level) {
          Contingency table;
          table.add(scene.events(level), scene.observed.values, thresholds[level]);
          for (const int64_t count : {table.hits, table.false_alarms, table.misses, table.correct_negatives})
            sums[cell++] += static_cast<double>(count);
        }
      },
      [=](Totals sums, Scores& scores) {
        for (size_t level = 0; level < thresholds.size(); ++level) {
          for (const EventMetric& metric : kEventMetrics)
            scores.push_back({metric.name,
                              metric.of(table_in(sums, level)),
                              {metric.least, metric.most},
                              thresholds[level]});
        }
      }};
}

Family error_family(const Scope& scope) {
  return {
      "errors", kMoments,
      [origin = scope.scales.origin](const Comparison& scene, Sums sums) {
        add_moments(scene.mean(), scene.observed.values, origin, sums);
        sums[kObservedCount] += static_cast<double>(scene.observed_pixels);
      },
      [single = scope.members == 1, target = scope.target](Totals sums, Scores& scores) {
        const double count = sums[kCount];
        const double forecast = scatter(sums[kForecastSquared], sums[kForecast], count);
        const double observed = scatter(sums[kObservedSquared], sums[kObserved], count);
        const double products = (sums[kForecastSquared] + sums[kObservedSquared] - sums[kSquared]) / 2;
        scores.insert(
            scores.end(),
            {{"rmse", std::sqrt(ratio_of(sums[kSquared], count)), kPositive},
             {"mae", ratio_of(sums[kAbsolute], count), kPositive},
             {"mean_error", target.oriented(ratio_of(sums[kForecast] - sums[kObserved], count)), kAnyValue},
             {"correlation",
              ratio_of(products - sums[kForecast] * sums[kObserved] / count, std::sqrt(forecast * observed)),
              kSigned},
             {"r2", 1 - ratio_of(sums[kSquared], observed), kSkill},
             {"coverage", ratio_of(count, sums[kObservedCount]), kShare}});
        if (single) scores.push_back({"crps", ratio_of(sums[kAbsolute], count), kPositive});
      }};
}

Family roc_family(const Scope& scope) {
  const std::vector<double> thresholds = scope.thresholds;
  const size_t members = scope.members;
  const Levels levels = scope.scales.ranking;
  const std::vector<double> sweep = roc_sweep(scope);
  const size_t stride = 2 * sweep.size();
  return {"roc", stride * thresholds.size(),
          [=](const Comparison& scene, Sums sums) {
            std::vector<int> bins = roc_bins(levels.places(scene.mean()));
            for (size_t level = 0; level < thresholds.size(); ++level) {
              if (members > 1)
                std::ranges::transform(scene.counts[level], bins.begin(),
                                       [&](int count) { return static_cast<int>(members) - count; });
              // In integers, which add faster where neighbours share a bin.
              std::vector<int> pairs(stride);
              const auto limit = static_cast<float>(thresholds[level]);
              for (size_t pixel = 0; pixel < bins.size(); ++pixel) {
                const float actual = scene.observed.values[pixel];
                pairs[2 * bins[pixel] + (actual <= limit ? 1 : 0)] += std::isnan(actual) ? 0 : 1;
              }
              for (size_t cell = 0; cell < stride; ++cell) sums[level * stride + cell] += pairs[cell];
            }
          },
          [=](Totals sums, Scores& scores) {
            for (size_t level = 0; level < thresholds.size(); ++level)
              evaluate_roc(sums.subspan(level * stride, stride), sweep, thresholds[level], scores);
          }};
}

Family distribution_family(const Scope& scope) {
  const Levels levels = scope.scales.distribution;
  const size_t count = levels.size();
  return {"distribution", 2 * count + 1,
          [=, range = physical_range(scope.target)](const Comparison& scene, Sums sums) {
            const std::span<const float> observed = scene.observed.values;
            for (size_t member = 0; member < scene.size(); ++member) {
              add_to_levels(levels.places(scene.members.plane(member)), observed, sums.first(count));
              sums.back() += count_outside(scene.members.plane(member), observed, range);
            }
            add_to_levels(levels.places(observed), observed, sums.subspan(count, count));
          },
          [=, origin = scope.scales.origin](Totals sums, Scores& scores) {
            const double forecasts = std::reduce(sums.begin(), sums.begin() + count);
            const double observations = std::reduce(sums.begin() + count, sums.end() - 1);
            double lead = 0;  // of one cumulative distribution over the other
            double distance = 0;
            double sum = 0;
            double squares = 0;
            for (size_t level = 0; level < count; ++level) {
              const double share = sums[count + level] * (1 / observations);
              const double value = levels[level] - origin;
              if (level > 0) distance += std::abs(lead) * (levels[level] - levels[level - 1]);
              lead += sums[level] * (1 / forecasts) - share;
              sum += share * value;
              squares += share * value * value;
            }
            scores.insert(scores.end(), {{"wasserstein",
                                          ratio_of(distance, std::sqrt(scatter(squares, sum, 1))), kPositive},
                                         {"out_of_range", ratio_of(sums.back(), forecasts), kShare}});
          }};
}

}  // namespace dart
