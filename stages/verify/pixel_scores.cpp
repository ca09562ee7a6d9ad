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
                                 Sums sums) {
  constexpr float kOrigin = 240;  // near the data, so that variances do not cancel
  constexpr size_t kLanes = 64;
  std::array<std::array<double, kLanes>, kMoments> lanes{};
  for (size_t first = 0; first < observed.size(); first += kLanes) {
    for (size_t lane = 0; lane < std::min(kLanes, observed.size() - first); ++lane) {
      const float raw = observed[first + lane];
      const float shifted = forecast[first + lane] - kOrigin;
      const double predicted = std::isnan(raw) ? 0.0F : shifted;
      const double actual = std::isnan(raw) ? 0.0F : raw - kOrigin;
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

// Forecasts are ranked in bins that end at whole quarters of a kelvin.
constexpr float kRocFirstK = 150;
constexpr int kRocBinsPerK = 4;
constexpr int kRocBins = 180 * kRocBinsPerK + 1;

DART_VECTORISED std::vector<int> roc_bins(std::span<const float> forecast) {
  std::vector<int> bins(forecast.size());
  for (size_t pixel = 0; pixel < bins.size(); ++pixel) {
    const float bin = std::ceil((forecast[pixel] - kRocFirstK) * kRocBinsPerK);
    const float positive = bin > 0 ? bin : 0;
    bins[pixel] = static_cast<int>(positive < kRocBins - 1 ? positive : kRocBins - 1);
  }
  return bins;
}

/// `pairs` has the non-events and the events of each bin, from the surest yes to the surest no.
void evaluate_roc(Totals pairs, size_t members, double threshold_k, Scores& scores) {
  constexpr double kFirstShownK = 180;
  constexpr double kLastShownK = 280;
  double quiet = 0;
  double events = 0;
  double area = 0;
  for (size_t bin = 0; 2 * bin < pairs.size(); ++bin) {
    area += pairs[2 * bin] * (events + pairs[2 * bin + 1] / 2);
    quiet += pairs[2 * bin];
    events += pairs[2 * bin + 1];
  }
  scores.push_back({"auc", ratio_of(area, quiet * events), kShare, threshold_k});
  double false_alarms = 0;
  double hits = 0;
  for (size_t bin = 0; 2 * bin < pairs.size(); ++bin) {
    false_alarms += pairs[2 * bin];
    hits += pairs[2 * bin + 1];
    const auto place = static_cast<double>(bin);
    const double x =
        members > 1 ? 1 - place / static_cast<double>(members) : kRocFirstK + place / kRocBinsPerK;
    if (members == 1 && (bin % kRocBinsPerK != 0 || x < kFirstShownK || x > kLastShownK)) continue;
    scores.push_back({"roc_pofd", ratio_of(false_alarms, quiet), kShare, threshold_k, x});
    scores.push_back({"roc_pod", ratio_of(hits, events), kShare, threshold_k, x});
  }
}

// No infrared scene on Earth is colder or warmer.
constexpr float kColdestSceneK = 160;
constexpr float kWarmestSceneK = 345;
constexpr float kLevelsPerK = 4;
constexpr size_t kLevels = static_cast<size_t>((kWarmest - kColdest) * kLevelsPerK) + 2;

/// Each value is shared between its two nearest levels, which keeps the mean. Returns how many are
/// unphysical.
double add_to_levels(std::span<const float> values, std::span<const float> observed, Sums levels) {
  double unphysical = 0;
  for (size_t pixel = 0; pixel < values.size(); ++pixel) {
    if (std::isnan(observed[pixel])) continue;
    unphysical += values[pixel] < kColdestSceneK || values[pixel] > kWarmestSceneK ? 1 : 0;
    const float place =
        (std::clamp<float>(values[pixel], kColdest, kWarmest) - static_cast<float>(kColdest)) * kLevelsPerK;
    const auto level = static_cast<int>(place);
    levels[level] += 1 - (place - static_cast<float>(level));
    levels[level + 1] += place - static_cast<float>(level);
  }
  return unphysical;
}

}  // namespace

Contingency table_in(Totals sums, size_t level) {
  const auto count = [&](size_t cell) { return static_cast<int64_t>(sums[4 * level + cell]); };
  return {count(0), count(1), count(2), count(3)};
}

Family event_family(const Scope& scope) {
  const std::vector<double> thresholds = scope.settings.thresholds;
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
      [](const Comparison& scene, Sums sums) {
        add_moments(scene.mean(), scene.observed.values, sums);
        sums[kObservedCount] += static_cast<double>(scene.observed_pixels);
      },
      [single = scope.members == 1](Totals sums, Scores& scores) {
        const double count = sums[kCount];
        const double forecast = scatter(sums[kForecastSquared], sums[kForecast], count);
        const double observed = scatter(sums[kObservedSquared], sums[kObserved], count);
        const double products = (sums[kForecastSquared] + sums[kObservedSquared] - sums[kSquared]) / 2;
        scores.insert(
            scores.end(),
            {{"rmse", std::sqrt(ratio_of(sums[kSquared], count)), kPositive},
             {"mae", ratio_of(sums[kAbsolute], count), kPositive},
             {"mean_error", ratio_of(sums[kForecast] - sums[kObserved], count), kAnyValue},
             {"correlation",
              ratio_of(products - sums[kForecast] * sums[kObserved] / count, std::sqrt(forecast * observed)),
              kSigned},
             {"r2", 1 - ratio_of(sums[kSquared], observed), kSkill},
             {"coverage", ratio_of(count, sums[kObservedCount]), kShare}});
        if (single) scores.push_back({"crps", ratio_of(sums[kAbsolute], count), kPositive});
      }};
}

Family roc_family(const Scope& scope) {
  const std::vector<double> thresholds = scope.settings.thresholds;
  const size_t members = scope.members;
  const size_t stride = 2 * (members > 1 ? members + 1 : kRocBins);
  return {"roc", stride * thresholds.size(),
          [=](const Comparison& scene, Sums sums) {
            std::vector<int> bins = roc_bins(scene.mean());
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
              evaluate_roc(sums.subspan(level * stride, stride), members, thresholds[level], scores);
          }};
}

Family distribution_family(const Scope& /*scope*/) {
  return {"distribution", 2 * kLevels + 1,
          [](const Comparison& scene, Sums sums) {
            for (size_t member = 0; member < scene.size(); ++member)
              sums.back() += add_to_levels(scene.members.plane(member), scene.observed.values, sums);
            add_to_levels(scene.observed.values, scene.observed.values, sums.subspan(kLevels));
          },
          [](Totals sums, Scores& scores) {
            const double forecasts = std::reduce(sums.begin(), sums.begin() + kLevels);
            const double observations = std::reduce(sums.begin() + kLevels, sums.end() - 1);
            double lead = 0;  // of one cumulative distribution over the other
            double distance = 0;
            double sum = 0;
            double squares = 0;
            for (size_t level = 0; level < kLevels; ++level) {
              const double share = sums[kLevels + level] * (1 / observations);
              distance += std::abs(lead += sums[level] * (1 / forecasts) - share);
              sum += share * static_cast<double>(level);
              squares += share * static_cast<double>(level * level);
            }
            scores.insert(scores.end(), {{"wasserstein",
                                          ratio_of(distance, std::sqrt(scatter(squares, sum, 1))), kPositive},
                                         {"out_of_range", ratio_of(sums.back(), forecasts), kShare}});
          }};
}

}  // namespace dart
