#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <cmath>

#include "common/core/random.h"
#include "common/scores/quantile_map.h"
#include "stages/verify/scene_scores.h"

namespace dart::test {

using Catch::Matchers::WithinAbs;

TEST_CASE("Event scores match Finley's tornado forecasts") {
  const Contingency finley{28, 72, 23, 2680};
  const std::array published{0.228, 0.216, 0.355, 0.549, 0.720, 1.961};
  for (size_t metric = 0; metric < published.size(); ++metric)
    CHECK_THAT(kEventMetrics.at(metric).of(finley), WithinAbs(published.at(metric), 5e-4));
  for (const EventMetric& metric : kEventMetrics) CHECK(std::isnan(metric.of({0, 0, 0, 10})));
}

TEST_CASE("A pixel at the threshold is an event, and a missing one counts nowhere") {
  const std::vector<float> forecast{220, 220.01F, 200, kMissing, 230, 200};
  const std::vector<float> observed{220, 210, 230, 200, 234, kMissing};
  Contingency table;
  table.add(forecast, observed, 220);
  CHECK(std::array{table.hits, table.false_alarms, table.misses, table.correct_negatives} ==
        std::array<int64_t, 4>{1, 1, 1, 1});
  SquaredError error;
  error.add(forecast, observed);
  CHECK_THAT(error.rmse(), WithinAbs(std::sqrt((10.01 * 10.01 + 900 + 16) / 4), 1e-4));
}

TEST_CASE("The paper's protocol sees only the central crop") {
  Array observed({351, 251}, 240);
  std::fill_n(observed.values.begin(), 47 * 251, 200);
  CHECK_FALSE(score_scene(observed.values, observed, {}).paper);
  std::fill_n(observed.values.begin(), 50 * 251, 200);
  const Tally paper = score_scene(observed.values, observed, {}).paper.value();
  CHECK(paper.tables[1].hits == 3 * 251);
  CHECK(paper.tables[1].total() == 256 * 251);
}

TEST_CASE("A quantile map is monotone, and sets the bias to 1 at every threshold") {
  for (int trial = 0; trial < 6; ++trial) {
    std::vector<float> forecast;
    std::vector<float> observed;
    for (int pixel = 0; pixel < 50'000; ++pixel) {
      forecast.push_back(
          static_cast<float>(235 + std::pow(3, trial - 1) * std::pow(uniform_draw(trial, pixel), 2)));
      const double truth = 190 + 90 * std::sqrt(uniform_draw(trial, pixel, 1));
      observed.push_back(
          static_cast<float>(trial % 2 == 0 ? std::round(truth) : truth));  // some imagery is in whole kelvin
    }
    PairedHistograms histograms;
    histograms.add(forecast, observed);
    const QuantileMap map(histograms);
    std::ranges::sort(forecast);
    const std::vector<float> mapped = map.apply(forecast);
    CHECK(std::ranges::is_sorted(mapped));
    for (const double threshold_k : {240, 250, 265})
      CHECK_THAT(cold_share(mapped, threshold_k), WithinAbs(cold_share(observed, threshold_k), 0.005));
    const auto ends = map.apply(std::vector<float>{-1e30F, 1e30F, kMissing});
    CHECK((ends[0] >= 189.9F && ends[1] <= 280.1F && std::isnan(ends[2])));
  }
}

}  // namespace dart::test
