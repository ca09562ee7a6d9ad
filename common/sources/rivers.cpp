#include "common/sources/rivers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "common/arrays/patches.h"
#include "common/sources/predictor_builder.h"
#include "common/sources/recipes.h"

namespace dart {
namespace {

constexpr double kEarthKm = 6371;
constexpr double kRadians = std::numbers::pi / 180;
constexpr double kLeastMargin = 20;  // degrees; a little over 2,000 km
constexpr double kMargin = 35;

using Direction = std::array<double, 3>;

Direction direction_of(double latitude, double longitude) {
  return {std::cos(latitude * kRadians) * std::cos(longitude * kRadians),
          std::cos(latitude * kRadians) * std::sin(longitude * kRadians), std::sin(latitude * kRadians)};
}

struct Patch {
  std::vector<Direction> ends;  ///< of its runs, among which lie its two furthest points
  double area_km2 = 0;
  bool touches = false;

  [[nodiscard]] double length_km() const {
    double least_cosine = 1;
    for (const Direction& one : ends) {
      for (const Direction& other : ends)
        least_cosine = std::min(least_cosine, std::inner_product(one.begin(), one.end(), other.begin(), 0.0));
    }
    return kEarthKm * std::acos(std::max(least_cosine, -1.0));
  }
};

}  // namespace

Wanted wanted_for_rivers(const Box& region) {
  Wanted wanted = wanted_by({"ivt"}, region.widened(kLeastMargin), kMargin - kLeastMargin);
  wanted.longest_mean = std::chrono::days{1};  // a river lasts longer
  return wanted;
}

bool has_river(const Array& flux, const Grid& grid, const Box& region, const RiverSettings& settings) {
  std::vector<char> strong(flux.values.size());
  std::ranges::transform(flux.values, strong.begin(),
                         [&](float value) { return value >= settings.ivt ? 1 : 0; });
  const double height = grid.latitudes[0] - grid.latitudes[1];
  const double width = grid.longitudes[1] - grid.longitudes[0];
  const Box reach = region.widened(std::max(height, width) / 2);
  std::map<size_t, Patch> patches;
  for (const Run& run : find_patches(strong, grid.longitudes.size())) {
    Patch& patch = patches[run.patch];
    const double latitude = grid.latitudes[run.row];
    const double west = grid.longitudes[run.begin];
    const double east = grid.longitudes[run.end - 1];
    patch.ends.insert(patch.ends.end(), {direction_of(latitude, west), direction_of(latitude, east)});
    patch.area_km2 +=
        (east - west + width) * height * std::cos(latitude * kRadians) * std::pow(kEarthKm * kRadians, 2);
    patch.touches |=
        latitude >= reach.south && latitude <= reach.north && east >= reach.west && west <= reach.east;
  }
  return std::ranges::any_of(patches, [&](const auto& entry) {
    const double length = entry.second.touches ? entry.second.length_km() : 0;
    return length > settings.length_km && length * length >= settings.aspect * entry.second.area_km2;
  });
}

bool has_river(const FieldIndex& index, Time time, const Box& region, const RiverSettings& settings) {
  const Wanted wanted = wanted_for_rivers(region);
  const std::set<Term> terms = index.terms_at(time);
  const auto recipe = choose_recipe(wanted.predictors[0], terms);
  if (!recipe) {
    throw InputError(
        "finding rivers needs the vapour flux, or humidity and wind from 850 to 500 hPa at least, on {}, and "
        "the fields for {} do not have that. A forecast can do without, by forecast.gate: false",
        wanted.region.describe(), iso(time));
  }
  const Grid grid = index.fields(time, recipe->terms[0]).front().source->cut->grid;
  const Era5Month fields = predictors_at(wanted, index, grid, time);
  return has_river(fields.predictors[0].values, grid, region, settings);
}

}  // namespace dart
