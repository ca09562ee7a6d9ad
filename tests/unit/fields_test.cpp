#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <cmath>

#include "common/core/random.h"
#include "common/sources/recipes.h"
#include "stages/era5/cds_request.h"

namespace dart::test {

using Catch::Matchers::WithinAbs;

TEST_CASE("Bilinear interpolation reproduces a plane on any pair of grids") {
  for (int trial = 0; trial < 30; ++trial) {
    const Box box{10 + uniform_draw(trial, 0), 8 + uniform_draw(trial, 1), 178 + uniform_draw(trial, 2),
                  181 + uniform_draw(trial, 3)};
    const Grid from = Grid::on_lattice(box, 0.25 * (1 + trial % 4));
    const Grid to = Grid::regular(box, 0.03 + 0.2 * uniform_draw(trial, 4));
    const auto plane = [](const Grid& grid) {
      std::vector<float> values;
      for (const double latitude : grid.latitudes) {
        for (const double longitude : grid.longitudes)
          values.push_back(static_cast<float>(3 * latitude - 2 * (longitude - 180)));
      }
      return values;
    };
    std::vector<float> result(element_count(to.shape()));
    Interpolator(from, to).apply(plane(from), result);
    REQUIRE(largest_difference(result, plane(to)) < 1e-3);
  }
}

TEST_CASE("A cut crosses the seam of either longitude convention") {
  const Cut date_line =
      cut_out({-1, 0, 1}, Grid::regular({1, 0, -180, 179}, 1).longitudes, {1, 0, 178.5, 181}, "test");
  CHECK(date_line.grid.longitudes == std::vector<double>{178, 179, 180, 181});
  CHECK(date_line.columns == std::vector<size_t>{358, 359, 0, 1});
  CHECK(date_line.rows == std::vector<size_t>{2, 1});
  CHECK(cut_out({1, 0}, Grid::regular({1, 0, 0, 359}, 1).longitudes, {1, 0, -1, 1}, "test").columns ==
        std::vector<size_t>{359, 0, 1});
}

TEST_CASE("Predictor names are read as quantity and level") {
  CHECK(term_of_predictor("rh700") == Term{"r", 700});
  CHECK(term_of_predictor("u10") == Term{"u10", 0});
  CHECK(term_of_predictor("u850") == Term{"u", 850});
  CHECK(term_of_predictor("t2m") == Term{"t2m", 0});
  CHECK(term_of_predictor("o3500") == Term{"o3", 500});
  CHECK(term_of_predictor("gh500") == Term{"gh", 500});
  CHECK_THROWS_AS(term_of_predictor("t"), InputError);
}

TEST_CASE("Relative humidity follows ECMWF's mixed phase") {
  CHECK_THAT(relative_humidity(290, 0.012, 850), WithinAbs(84.915, 1e-3));
  CHECK_THAT(relative_humidity(258, 0.002, 500), WithinAbs(96.902, 1e-3));
  CHECK_THAT(relative_humidity(245, 0.0005, 500), WithinAbs(87.521, 1e-3));
}

TEST_CASE("The vapour flux is integrated above the ground only, and needs the moist layer") {
  std::set<Term> at_hand{{"sp"}};
  for (const double level : {200, 300, 500}) at_hand.insert({{"q", level}, {"u", level}, {"v", level}});
  CHECK_FALSE(choose_recipe({"ivt"}, at_hand));
  at_hand.insert({{"q", 1000}, {"u", 1000}, {"v", 1000}});
  const Recipe recipe = choose_recipe({"ivt"}, at_hand).value();
  const std::vector<float> values{0.01F, 3, 4, 0.01F, 3, 4, 0.01F, 3, 4, 0.01F, 3, 4, 90000};
  CHECK_THAT(recipe.formula(values), WithinAbs(0.01 * 5 * 70000 / 9.80665, 1e-2));
}

TEST_CASE("Halving a request loses and repeats no field") {
  CdsRequest whole;
  for (const char* time : {"2020-02-01T00:00", "2020-02-15T06:00", "2020-02-29T18:00"}) {
    for (const Term& term : {Term{"t", 500}, Term{"r", 700}}) whole.add(parse_time(time), term);
  }
  std::set<std::string> singles;
  size_t leaves = 0;
  for (std::vector<CdsRequest> open{whole}; !open.empty();) {
    const CdsRequest request = open.back();
    open.pop_back();
    for (const CdsRequest& half : request.halves()) open.push_back(half);
    if (request.field_count() != 1) continue;
    singles.insert(request.digest());
    ++leaves;
  }
  CHECK(leaves == 3 * 3 * 2 * 2);
  CHECK(singles.size() == leaves);
}

}  // namespace dart::test
