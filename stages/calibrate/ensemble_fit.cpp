#include "stages/calibrate/ensemble_fit.h"

#include <algorithm>
#include <cmath>

#include "common/core/parallel.h"
#include "common/core/random.h"
#include "common/scores/ensemble.h"
#include "common/scores/logistic.h"

namespace dart {
namespace {

constexpr double kLeastFactor = 0.1;
constexpr double kMostFactor = 1000;

/// Some pixels of one scene.
struct Sample {
  Array members;  ///< (M, pixels)
  std::vector<float> observed;
};

std::vector<Sample> draw_samples(const Validation& validation) {
  constexpr size_t kMostScenes = 200;
  constexpr size_t kPixels = 512;
  std::vector<Sample> samples(std::min(validation.scenes, kMostScenes));
  parallel_for(samples.size(), validation.threads, [&](size_t index) {
    const size_t scene = index * validation.scenes / samples.size();
    const Array members = validation.forecast(scene);
    const Array observed = validation.observed(scene);
    samples[index].members = Array({validation.members, kPixels});
    for (size_t draw = 0; draw < kPixels; ++draw) {
      const size_t pixel =
          (draw * observed.values.size() + hash_of(scene, draw) % observed.values.size()) / kPixels;
      samples[index].observed.push_back(observed.values[pixel]);
      for (size_t member = 0; member < validation.members; ++member)
        samples[index].members.plane(member)[draw] = members.plane(member)[pixel];
    }
  });
  return samples;
}

struct Result {
  double crps = 0;
  SpreadAndError scene_means;

  void merge(const Result& other) {
    crps += other.crps;
    scene_means.merge(other.scene_means);
  }
};

/// The empirical CRPS: the fair one assumes independent members, and would reward too much inflation.
Result try_inflation(const std::vector<Sample>& samples, const Inflation& inflation, int threads) {
  const Calibration calibration{QuantileMap(parallel_sum(samples.size(), threads, PairedHistograms(),
                                                         [&](PairedHistograms& sum, size_t scene) {
                                                           sum.add(
                                                               inflation.apply(samples[scene].members).values,
                                                               samples[scene].observed);
                                                         })),
                                inflation};
  return parallel_sum(samples.size(), threads, Result(), [&](Result& sum, size_t scene) {
    const Array members = calibration.apply(samples[scene].members);
    sum.crps += present_sum(crps_maps(members, samples[scene].observed).plane(kEmpiricalCrps));
    sum.scene_means.add_scene_means(members, samples[scene].observed);
  });
}

/// By golden sections of the logarithm.
double least_of(const std::function<double(double)>& loss, double low, double high) {
  constexpr double kGolden = 0.618034;
  const auto at = [&](double share) { return low * std::pow(high / low, share); };
  double left = loss(at(1 - kGolden));
  double right = loss(at(kGolden));
  while (high > 1.05 * low) {
    if (left <= right) {
      high = at(kGolden);
      right = std::exchange(left, loss(at(1 - kGolden)));
    } else {
      low = at(1 - kGolden);
      left = std::exchange(right, loss(at(kGolden)));
    }
  }
  return at(0.5);
}

struct Counts {
  std::vector<double> cases;  ///< (thresholds, 0 to M cold members)
  std::vector<double> events;

  void merge(const Counts& other) {
    std::ranges::transform(cases, other.cases, cases.begin(), std::plus());
    std::ranges::transform(events, other.events, events.begin(), std::plus());
  }
};

EventRule rule_from(double threshold_k, const std::vector<double>& cases, const std::vector<double>& events) {
  const size_t members = cases.size() - 1;
  EventRule rule = EventRule::by_share(threshold_k, members);
  const double happened = std::reduce(events.begin(), events.end());
  if (happened == 0 || happened == std::reduce(cases.begin(), cases.end())) return rule;

  double said = 0;
  double least_gap = HUGE_VAL;
  for (size_t count = members; count > 0; --count) {
    said += cases[count];
    if (std::abs(said - happened) >= least_gap) continue;
    least_gap = std::abs(said - happened);
    rule.least_members = static_cast<int>(count);
  }
  Array log_odds({members + 1, 1});
  for (size_t count = 0; count <= members; ++count)
    log_odds.values[count] =
        std::log((static_cast<float>(count) + 0.5F) / (static_cast<float>(members - count) + 0.5F));
  Logistic fit = Logistic::fit(log_odds, events, cases);
  // More cold members never mean less risk: an ensemble with no skill gives the base rate.
  if (fit.weights[1] < 0)
    fit.weights = {std::log(happened / (std::reduce(cases.begin(), cases.end()) - happened)), 0};
  for (size_t count = 0; count <= members; ++count)
    rule.probabilities[count] = fit.probability(log_odds.plane(count));
  return rule;
}

}  // namespace

Inflation fit_inflation(const Validation& validation) {
  const std::vector<Sample> samples = draw_samples(validation);
  const auto has_spread = [](const Sample& sample) {
    return !std::ranges::equal(sample.members.plane(0), ensemble_mean(sample.members));
  };
  Inflation inflation;
  if (std::ranges::none_of(samples, has_spread)) return inflation;
  const auto outcome = [&](const Inflation& tried) {
    return try_inflation(samples, tried, validation.threads);
  };
  inflation.shift = inflation.pattern =
      least_of([&](double factor) { return outcome({factor, factor}).crps; }, kLeastFactor, kMostFactor);
  for (int round = 0; round < 2; ++round) {
    const double ratio = outcome(inflation).scene_means.ratio();
    if (!(ratio > 0)) break;
    inflation.shift = std::clamp(inflation.shift / ratio, kLeastFactor, kMostFactor);
    inflation.pattern = least_of([&](double factor) { return outcome({factor, inflation.shift}).crps; },
                                 inflation.pattern / 1.5, inflation.pattern * 1.5);
  }
  return inflation;
}

std::vector<EventRule> fit_rules(const Validation& validation, const Calibration& calibration,
                                 const std::vector<double>& thresholds) {
  const size_t width = validation.members + 1;
  const std::vector<double> zeros(thresholds.size() * width);
  const Counts counts = parallel_sum(
      validation.scenes, validation.threads, Counts{zeros, zeros}, [&](Counts& sum, size_t scene) {
        const Array members = calibration.apply(validation.forecast(scene));
        const Array observed = validation.observed(scene);
        for (size_t level = 0; level < thresholds.size(); ++level) {
          const std::vector<int> cold = cold_counts(members, thresholds[level]);
          for (size_t pixel = 0; pixel < cold.size(); ++pixel) {
            sum.cases[level * width + cold[pixel]] += std::isnan(observed.values[pixel]) ? 0 : 1;
            sum.events[level * width + cold[pixel]] +=
                observed.values[pixel] <= static_cast<float>(thresholds[level]) ? 1 : 0;
          }
        }
      });
  std::vector<EventRule> rules;
  for (size_t level = 0; level < thresholds.size(); ++level) {
    const auto part = [&](const std::vector<double>& all) {
      return std::vector(all.begin() + level * width, all.begin() + (level + 1) * width);
    };
    rules.push_back(rule_from(thresholds[level], part(counts.cases), part(counts.events)));
  }
  return rules;
}

}  // namespace dart
