#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include "stages/normalize/split_by_time.h"
#include "stages/train/history.h"
#include "stages/train/sampler.h"

namespace dart::test {

TEST_CASE("The weighted sampler draws in proportion to 0.1 plus the cold share") {
  std::vector<double> shares(20'000, 0.0);
  std::fill_n(shares.begin(), 10'000, 0.3);
  const auto draws = draw_epoch(shares, {}, 0);
  const auto cold = std::ranges::count_if(draws, [](int64_t sample) { return sample < 10'000; });
  CHECK_THAT(static_cast<double>(cold) / 20'000, Catch::Matchers::WithinAbs(0.8, 0.01));
  CHECK((draws == draw_epoch(shares, {}, 0) && draws != draw_epoch(shares, {}, 1)));
}

TEST_CASE("The uniform sampler takes each sample once") {
  auto draws = draw_epoch({0, 1, 0, 0, 0, 0}, {.sampler = "uniform"}, 3);
  std::ranges::sort(draws);
  CHECK(draws == std::vector<int64_t>{0, 1, 2, 3, 4, 5});
}

TEST_CASE("Training stops after its patience, and small gains do not count") {
  const ModelSettings settings{.patience = 2};
  History history;
  for (const double loss : {1.0, 0.5, 0.49995}) history.add({0, 0, loss}, settings);
  CHECK_FALSE(history.finished(settings));
  history.add({0, 0, 0.6}, settings);
  CHECK(history.finished(settings));
  CHECK(history.best_epoch == 2);
}

TEST_CASE("The gap comes out of the earlier split, and the test set stays whole") {
  std::vector<Time> times(105);
  for (size_t step = 0; step < times.size(); ++step) times[step] = Time{} + std::chrono::hours{6 * step};
  const Split shares = split_by_time(times, {});
  CHECK(std::array{shares.train.size(), shares.val.size(), shares.test.size(), shares.gap.size()} ==
        std::array<size_t, 4>{81, 6, 10, 8});
  const Split dated = split_by_time(times, {times[50], times[70], 0});
  CHECK((dated.val.front() == times[50] && dated.test.front() == times[70] && dated.gap.empty()));
  CHECK_THROWS_AS(split_by_time({times[0], times[1]}, {}), InputError);
}

}  // namespace dart::test
