#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <cmath>
#include <random>

#include "common/core/random.h"
#include "common/scores/bootstrap.h"
#include "common/scores/contingency.h"
#include "common/scores/quantile_map.h"

namespace dart::test {

using Catch::Matchers::WithinAbs;

namespace {

Array row_of(const std::vector<float>& values) {
  Array row({values.size()});
  row.values = values;
  return row;
}

QuantileMap fitted_map(const std::vector<float>& forecast, const std::vector<float>& observed,
                       const Target& target) {
  PairedHistograms histograms(target, range_of(observed));
  histograms.add(row_of(forecast), row_of(observed));
  return QuantileMap(histograms);
}

}  // namespace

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
    const QuantileMap map = fitted_map(forecast, observed, {});
    std::ranges::sort(forecast);
    const std::vector<float> mapped = map.apply(forecast);
    CHECK(std::ranges::is_sorted(mapped));
    for (const double threshold_k : {240, 250, 265})
      CHECK_THAT(event_share(mapped, threshold_k, {}),
                 WithinAbs(event_share(observed, threshold_k, {}), 0.005));
    const auto ends = map.apply(std::vector<float>{-1e30F, 1e30F, kMissing});
    CHECK((ends[0] >= 189.9F && ends[1] <= 280.1F && std::isnan(ends[2])));
  }
}

TEST_CASE("A quantile map of rain keeps ties exact, dry forecasts dry, and a record day to itself") {
  const Target rain = Target::named("rain", "mm");
  // The forecast is dry less often than the observations, which are dry 80% of the time, and then more often.
  for (const double dry_share : {0.3, 0.85}) {
    std::vector<float> forecast;
    std::vector<float> observed;
    for (int pixel = 0; pixel < 50'000; ++pixel) {
      forecast.push_back(static_cast<float>(std::max(10 * (uniform_draw(pixel) - dry_share), 0.0)));
      const double wet = uniform_draw(pixel, 1) < 0.2 ? -6 * std::log(uniform_draw(pixel, 2)) : 0;
      observed.push_back(pixel < 20 ? 400 : static_cast<float>(std::round(10 * wet) / 10));
    }
    const QuantileMap map = fitted_map(forecast, observed, rain);
    const std::vector<float> mapped = map.apply(forecast);
    for (const double threshold : {3.0, 10.0, 20.0})
      CHECK_THAT(event_share(mapped, threshold, rain) / event_share(observed, threshold, rain),
                 WithinAbs(1, 0.02));
    CHECK(std::ranges::count(mapped, 0) >= std::ranges::count(observed, 0) - 5);
    CHECK(map.apply(std::array{0.0F, -1.0F}) == std::vector{0.0F, 0.0F});
    CHECK(std::ranges::max(mapped) < 50);
    CHECK(map.apply(std::array{20.0F})[0] > std::ranges::max(mapped));
  }
}

TEST_CASE("A gap ends a weather episode, and a long one is cut evenly") {
  using std::chrono::hours;
  std::vector<Time> times;
  for (const int hour : {0, 6, 30, 60, 100, 112, 124, 136, 148, 160}) times.emplace_back(hours{hour});
  CHECK(weather_episodes(times, hours{24}, hours{48}) == std::vector<size_t>{0, 0, 0, 1, 2, 2, 2, 3, 3, 3});
}

TEST_CASE("Intervals of a mean cover it 95% of the time, with few blocks too") {
  std::mt19937 random(0);  // NOLINT: seeded on purpose
  std::normal_distribution<double> noise;
  for (const size_t blocks : {3, 6, 25}) {
    const Bootstrap bootstrap(blocks, 200);
    const std::vector<double> counts = bootstrap.counts();
    int covered = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      std::vector<double> values(blocks);
      for (double& value : values) value = noise(random);
      std::vector<double> draws(bootstrap.draws());
      for (size_t cell = 0; cell < counts.size(); ++cell)
        draws[cell / blocks] += counts[cell] * values[cell % blocks];
      const auto [low, high] = bootstrap.interval(std::reduce(values.begin(), values.end()), draws);
      covered += low < 0 && high > 0 ? 1 : 0;
    }
    CHECK_THAT(covered, WithinAbs(950, 30));
  }
  CHECK(Bootstrap(2, 200).draws() == 0);
}

}  // namespace dart::test
