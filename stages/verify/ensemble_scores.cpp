#include <bit>

#include "common/core/random.h"
#include "common/core/vectorised.h"
#include "common/scores/ensemble.h"
#include "stages/verify/family.h"

// An ensemble's scores that take each pixel alone.
namespace dart {
namespace {

// Variances are binned by the leading bits of their floats: eight bins to a doubling, from 2^-16 to 2^16
// square units of the scales.
constexpr size_t kVarianceBins = 256;
constexpr size_t kSpreadGroups = 10;

size_t variance_bin(float variance) {
  return (std::bit_cast<uint32_t>(std::clamp(variance, 0x1p-16F, 0x1.Fp15F)) -
          std::bit_cast<uint32_t>(0x1p-16F)) >>
         20U;
}

/// Each bin has a count, a variance and a squared error. One that straddles two groups is shared between
/// them.
void evaluate_spread_groups(Totals bins, Scores& scores) {
  double total = 0;
  for (size_t bin = 0; bin < kVarianceBins; ++bin) total += bins[3 * bin];
  const double each = total / kSpreadGroups;
  std::array<SpreadAndError, kSpreadGroups> groups{};
  double before = 0;
  for (size_t bin = 0; bin < kVarianceBins; before += bins[3 * bin++]) {
    for (size_t group = 0; group < kSpreadGroups && bins[3 * bin] > 0; ++group) {
      const double start = each * static_cast<double>(group);
      const double share =
          std::max(std::min(before + bins[3 * bin], start + each) - std::max(before, start), 0.0) /
          bins[3 * bin];
      groups[group].merge({share * bins[3 * bin + 1], share * bins[3 * bin + 2]});
    }
  }
  for (double number = 1; const SpreadAndError& group : groups) {
    scores.push_back(
        {"binned_spread", std::sqrt(ratio_of(group.variance, each)), kPositive, kUndefined, number});
    scores.push_back(
        {"binned_rmse", std::sqrt(ratio_of(group.squared_error, each)), kPositive, kUndefined, number++});
  }
  scores.push_back({"binned_rmse_ratio",
                    std::sqrt(ratio_of(groups.back().squared_error, groups.front().squared_error)),
                    kPositive});
}

DART_VECTORISED void add_ranks(const Comparison& scene, Sums ranks) {
  const std::span<const float> observed = scene.observed.values;
  std::vector<int> below(observed.size());
  std::vector<int> ties(observed.size());
  for (size_t member = 0; member < scene.size(); ++member) {
    const auto values = scene.members.plane(member);
    for (size_t pixel = 0; pixel < observed.size(); ++pixel) {
      below[pixel] += values[pixel] < observed[pixel] ? 1 : 0;
      ties[pixel] += values[pixel] == observed[pixel] ? 1 : 0;
    }
  }
  for (size_t pixel = 0; pixel < observed.size(); ++pixel) {
    if (!std::isnan(observed[pixel]))
      ++ranks[below[pixel] + (ties[pixel] == 0 ? 0 : hash_of(scene.scene, pixel) % (ties[pixel] + 1))];
  }
}

// Probabilities are binned to the nearest tenth. Each bin has a count, the probabilities, the events and the
// squared errors.
constexpr size_t kChanceBins = 11;

void evaluate_brier(Totals bins, double threshold, Scores& scores) {
  std::array<double, 4> total{};
  for (size_t cell = 0; cell < bins.size(); ++cell) total[cell % 4] += bins[cell];
  const auto [count, chances, events, errors] = total;
  double mismatch = 0;
  for (size_t bin = 0; bin < kChanceBins; ++bin) {
    const Totals sums = bins.subspan(4 * bin, 4);
    const double x = static_cast<double>(bin) / (kChanceBins - 1);
    scores.insert(scores.end(), {{"reliability_share", ratio_of(sums[0], count), kShare, threshold, x},
                                 {"reliability_forecast", ratio_of(sums[1], sums[0]), kShare, threshold, x},
                                 {"reliability_observed", ratio_of(sums[2], sums[0]), kShare, threshold, x}});
    mismatch += sums[0] == 0 ? 0 : (sums[1] - sums[2]) * (sums[1] - sums[2]) / sums[0];
  }
  scores.insert(scores.end(),
                {{"brier", ratio_of(errors, count), kShare, threshold},
                 {"brier_skill", 1 - ratio_of(errors * count, events * (count - events)), kSkill, threshold},
                 {"reliability", ratio_of(mismatch, count), kShare, threshold}});
}

}  // namespace

Family crps_family(const Scope& /*scope*/) {
  return {"crps", 5,
          [](const Comparison& scene, Sums sums) {
            const Array scores = crps_maps(scene.members, scene.observed.values, {}, scene.pair_weight);
            sums[0] += present_sum(scores.plane(kFairCrps));
            sums[1] += present_count(scores.plane(kFairCrps));
            sums[4] += present_sum(scores.plane(kEmpiricalCrps));
            for (size_t pixel = 0; pixel < scene.climatology_crps.size(); ++pixel) {
              if (std::isunordered(scores.values[pixel], scene.climatology_crps[pixel])) continue;
              sums[2] += scores.values[pixel];
              sums[3] += scene.climatology_crps[pixel];
            }
          },
          [](Totals sums, Scores& scores) {
            scores.insert(scores.end(), {{"crps", ratio_of(sums[0], sums[1]), kPositive},
                                         {"crps_empirical", ratio_of(sums[4], sums[1]), kPositive},
                                         {"crpss", 1 - ratio_of(sums[2], sums[3]), kSkill}});
          }};
}

Family tail_family(const Scope& scope) {
  const std::vector<double> thresholds = scope.thresholds;
  return {"twcrps", thresholds.size() + 1,
          [=](const Comparison& scene, Sums sums) {
            const Array scores =
                crps_maps(scene.members, scene.observed.values, thresholds, scene.pair_weight);
            for (size_t level = 0; level < thresholds.size(); ++level)
              sums[level] += present_sum(scores.plane(kFirstTail + level));
            sums.back() += present_count(scene.observed.values);
          },
          [=](Totals sums, Scores& scores) {
            for (size_t level = 0; level < thresholds.size(); ++level)
              scores.push_back({"twcrps", ratio_of(sums[level], sums.back()), kPositive, thresholds[level]});
          }};
}

Family spread_family(const Scope& scope) {
  constexpr size_t kMeans = 3 * kVarianceBins;
  return {"spread", kMeans + 2,
          [per_square = 1 / (scope.scales.unit * scope.scales.unit)](const Comparison& scene, Sums sums) {
            const std::span<const float> mean = scene.mean();
            const std::vector<float> variances = ensemble_variance(scene.members, mean);
            for (size_t pixel = 0; pixel < mean.size(); ++pixel) {
              const double error = mean[pixel] - scene.observed.values[pixel];
              if (std::isnan(error)) continue;
              double* bin = &sums[3 * variance_bin(variances[pixel] * per_square)];
              bin[0] += 1;
              bin[1] += variances[pixel];
              bin[2] += error * error;
            }
            SpreadAndError whole;
            whole.add_scene_means(scene.members, scene.observed.values);
            sums[kMeans] += whole.variance;
            sums[kMeans + 1] += whole.squared_error;
          },
          [](Totals sums, Scores& scores) {
            SpreadAndError pixels;
            double count = 0;
            for (size_t bin = 0; bin < kVarianceBins; count += sums[3 * bin++])
              pixels.merge({sums[3 * bin + 1], sums[3 * bin + 2]});
            scores.insert(scores.end(),
                          {{"spread", std::sqrt(ratio_of(pixels.variance, count)), kPositive},
                           {"ssr", pixels.ratio(), kPositive},
                           {"ssr_mean", SpreadAndError{sums[kMeans], sums[kMeans + 1]}.ratio(), kPositive}});
            evaluate_spread_groups(sums, scores);
          }};
}

Family rank_family(const Scope& scope) {
  return {
      "ranks", scope.members + 1, add_ranks, [above = scope.target.above](Totals ranks, Scores& scores) {
        const double total = std::reduce(ranks.begin(), ranks.end());
        // Rank 0 is an observation under all the members, in physical values.
        for (size_t rank = 0; rank < ranks.size(); ++rank) {
          scores.push_back({"rank_histogram", ratio_of(ranks[above ? ranks.size() - 1 - rank : rank], total),
                            kShare, kUndefined, static_cast<double>(rank)});
        }
      }};
}

Family brier_family(const Scope& scope) {
  const std::vector<double> thresholds = scope.thresholds;
  return {"brier", 4 * kChanceBins * thresholds.size(),
          [=](const Comparison& scene, Sums sums) {
            for (size_t level = 0; level < thresholds.size(); ++level) {
              const auto limit = static_cast<float>(thresholds[level]);
              for (size_t pixel = 0; pixel < scene.observed.values.size(); ++pixel) {
                const float actual = scene.observed.values[pixel];
                if (std::isnan(actual)) continue;
                const double chance = scene.probabilities[level][pixel];
                const double event = actual <= limit ? 1 : 0;
                double* bin = &sums[4 * (level * kChanceBins +
                                         (static_cast<size_t>(chance * 2 * (kChanceBins - 1)) + 1) / 2)];
                bin[0] += 1;
                bin[1] += chance;
                bin[2] += event;
                bin[3] += (chance - event) * (chance - event);
              }
            }
          },
          [=](Totals sums, Scores& scores) {
            for (size_t level = 0; level < thresholds.size(); ++level)
              evaluate_brier(sums.subspan(4 * kChanceBins * level, 4 * kChanceBins), thresholds[level],
                             scores);
          }};
}

}  // namespace dart
