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
  Array observed;
};

std::vector<Sample> draw_samples(const Validation& validation) {
  constexpr size_t kMostScenes = 600;
  constexpr size_t kAllPixels = 100'000;
  std::vector<Sample> samples(std::min(validation.scenes, kMostScenes));
  const size_t most_pixels = std::min<size_t>(kAllPixels / samples.size(), 512);
  parallel_for(samples.size(), validation.threads, [&](size_t index) {
    const size_t scene = index * validation.scenes / samples.size();
    const Array members = validation.forecast(scene);
    const Array observed = validation.observed(scene);
    std::vector<size_t> present;
    for (size_t pixel = 0; pixel < observed.values.size(); ++pixel) {
      if (!std::isunordered(observed.values[pixel], members.values[pixel])) present.push_back(pixel);
    }
    const size_t count = std::min(most_pixels, present.size());
    samples[index].members = Array({validation.members, count});
    for (size_t draw = 0; draw < count; ++draw) {
      const size_t pixel = present[(draw * present.size() + hash_of(scene, draw) % present.size()) / count];
      samples[index].observed.values.push_back(observed.values[pixel]);
      for (size_t member = 0; member < validation.members; ++member)
        samples[index].members.plane(member)[draw] = members.plane(member)[pixel];
    }
  });
  std::erase_if(samples, [](const Sample& sample) { return sample.observed.values.empty(); });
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
Result try_inflation(const std::vector<Sample>& samples, const Inflation& inflation, const Target& target,
                     const PairedHistograms& empty, int threads) {
  const Calibration calibration{
      QuantileMap(parallel_sum(samples.size(), threads, empty,
                               [&](PairedHistograms& sum, size_t scene) {
                                 sum.add(inflation.apply(samples[scene].members, target),
                                         samples[scene].observed);
                               })),
      inflation};
  return parallel_sum(samples.size(), threads, Result(), [&](Result& sum, size_t scene) {
    const Array members = calibration.apply(samples[scene].members);
    sum.crps += present_sum(crps_maps(members, samples[scene].observed.values).plane(kEmpiricalCrps));
    sum.scene_means.add_scene_means(target.transformed(members),
                                    target.transformed(samples[scene].observed).values);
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
  std::vector<double> cases;  ///< (thresholds, 0 to M members with the event)
  std::vector<double> events;

  void merge(const Counts& other) {
    std::ranges::transform(cases, other.cases, cases.begin(), std::plus());
    std::ranges::transform(events, other.events, events.begin(), std::plus());
  }
};

EventRule rule_from(double threshold, const std::vector<double>& cases, const std::vector<double>& events) {
  const size_t members = cases.size() - 1;
  EventRule rule = EventRule::by_share(threshold, members);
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
  // More members with the event never mean less risk: an ensemble with no skill gives the base rate.
  if (fit.weights[1] < 0)
    fit.weights = {std::log(happened / (std::reduce(cases.begin(), cases.end()) - happened)), 0};
  for (size_t count = 0; count <= members; ++count)
    rule.probabilities[count] = fit.probability(log_odds.plane(count));
  return rule;
}

}  // namespace

Inflation fit_inflation(const Validation& validation, const Target& target, const PairedHistograms& empty) {
  const std::vector<Sample> samples = draw_samples(validation);
  const auto has_spread = [](const Sample& sample) {
    return !std::ranges::equal(sample.members.plane(0), ensemble_mean(sample.members));
  };
  Inflation inflation;
  if (std::ranges::none_of(samples, has_spread)) return inflation;
  const auto outcome = [&](const Inflation& tried) {
    return try_inflation(samples, tried, target, empty, validation.threads);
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
  const Target& target = calibration.map.target();
  const size_t width = validation.members + 1;
  const std::vector<double> zeros(thresholds.size() * width);
  const Counts counts = parallel_sum(
      validation.scenes, validation.threads, Counts{zeros, zeros}, [&](Counts& sum, size_t scene) {
        const Array members = calibration.apply(validation.forecast(scene));
        const Array observed = target.oriented(validation.observed(scene));
        for (size_t level = 0; level < thresholds.size(); ++level) {
          const std::vector<int> votes = event_counts(members, thresholds[level], target);
          for (size_t pixel = 0; pixel < votes.size(); ++pixel) {
            if (std::isunordered(observed.values[pixel], members.values[pixel])) continue;
            sum.cases[level * width + votes[pixel]] += 1;
            sum.events[level * width + votes[pixel]] +=
                observed.values[pixel] <= static_cast<float>(target.oriented(thresholds[level])) ? 1 : 0;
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
