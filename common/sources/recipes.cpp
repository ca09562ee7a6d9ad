#include "common/sources/recipes.h"

#include <algorithm>
#include <cmath>

#include "common/core/error.h"

namespace dart {
namespace {

constexpr double kMassRatio = 0.621981;  // of water to dry air

double saturation_pa(double kelvin) {
  const double over_water = 611.21 * std::exp(17.502 * (kelvin - 273.16) / (kelvin - 32.19));
  const double over_ice = 611.21 * std::exp(22.587 * (kelvin - 273.16) / (kelvin + 0.7));
  const double liquid = std::pow(std::clamp((kelvin - 250.16) / 23, 0.0, 1.0), 2);
  return std::lerp(over_ice, over_water, liquid);
}

float specific_humidity(double kelvin, double percent, double hpa) {
  const double vapour = percent / 100 * saturation_pa(kelvin);
  return static_cast<float>(kMassRatio * vapour / (100 * hpa - (1 - kMassRatio) * vapour));
}

/// `values` holds q, u and v for each level, top first, and then the surface pressure if there is one.
float integrate_flux(const std::vector<double>& levels_hpa, std::span<const float> values) {
  const double ground_hpa = values.size() > 3 * levels_hpa.size() ? values.back() / 100.0 : levels_hpa.back();
  if (std::isnan(ground_hpa)) return kMissing;
  std::array<double, 2> flux{};
  for (size_t level = 0; level + 1 < levels_hpa.size() && levels_hpa[level] < ground_hpa; ++level) {
    const double depth_hpa = levels_hpa[level + 1] - levels_hpa[level];
    const double above_ground = std::min(1.0, (ground_hpa - levels_hpa[level]) / depth_hpa);
    for (size_t wind = 1; wind <= 2; ++wind) {
      const double top = values[3 * level] * values[3 * level + wind];
      const double below = values[3 * level + 3] * values[3 * level + 3 + wind];
      // Some sources leave levels under the ground empty.
      const double middle =
          above_ground < 1 && std::isnan(below) ? top : std::lerp(top, below, above_ground / 2);
      flux.at(wind - 1) += middle * above_ground * depth_hpa * 100 / kGravity;
    }
  }
  // The lowest level's flux goes on down to the ground.
  const auto lowest = values.subspan(3 * (levels_hpa.size() - 1));
  for (size_t wind = 1; wind <= 2 && ground_hpa > levels_hpa.back(); ++wind)
    flux.at(wind - 1) += lowest[0] * lowest[wind] * (ground_hpa - levels_hpa.back()) * 100 / kGravity;
  return static_cast<float>(std::hypot(flux[0], flux[1]));
}

/// From the specific humidity `q`, or from the relative humidity `r` and the temperature.
std::optional<Recipe> flux_integral(const std::set<Term>& at_hand, const std::string& humidity) {
  std::vector<double> levels;
  Recipe recipe;
  for (const auto& [quantity, level] : at_hand) {
    if (quantity != humidity || !at_hand.contains({"u", level}) || !at_hand.contains({"v", level})) continue;
    if (humidity == "r" && !at_hand.contains({"t", level})) continue;
    levels.push_back(level);
    recipe.terms.insert(recipe.terms.end(), {{humidity, level}, {"u", level}, {"v", level}});
  }
  // Most of the vapour lies in this layer; without it the integral is no estimate at all.
  if (levels.size() < 3 || levels.front() > 500 || levels.back() < 850) return std::nullopt;
  const bool has_ground = at_hand.contains({"sp"});
  if (has_ground) recipe.terms.push_back({"sp"});
  recipe.formula = [levels](std::span<const float> values) { return integrate_flux(levels, values); };
  recipe.estimate = fmt::format("derived from {}, u and v on {} levels from {:g} to {:g} hPa{}",
                                humidity == "r" ? "r, t" : "q", levels.size(), levels.back(), levels.front(),
                                has_ground ? ", down to the surface pressure" : "");
  if (humidity == "q") return recipe;

  for (const double level : levels) recipe.terms.push_back({"t", level});
  recipe.formula = [levels](std::span<const float> values) {
    std::vector<float> moist(values.begin(), values.end() - std::ssize(levels));
    for (size_t level = 0; level < levels.size(); ++level)
      moist[3 * level] = specific_humidity(values[moist.size() + level], moist[3 * level], levels[level]);
    return integrate_flux(levels, moist);
  };
  return recipe;
}

}  // namespace

std::vector<Term> exact_terms(const Term& predictor) {
  if (predictor.quantity == "ivt") return {{"viwve"}, {"viwvn"}};
  return {predictor};
}

bool may_use(const Term& predictor, const Term& term) {
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, term.quantity) > 0;
  };
  if (term == predictor) return true;
  if (predictor.quantity == "r" || predictor.quantity == "q")
    return term.level_hpa == predictor.level_hpa && is({"t", "q", "r"});
  return predictor.quantity == "ivt" &&
         (term.level_hpa > 0 ? is({"q", "r", "t", "u", "v"}) : is({"viwve", "viwvn", "sp"}));
}

std::optional<Recipe> choose_recipe(const Term& predictor, const std::set<Term>& at_hand) {
  const auto has_all = [&](const std::vector<Term>& terms) {
    return std::ranges::all_of(terms, [&](const Term& term) { return at_hand.contains(term); });
  };
  if (at_hand.contains(predictor)) return Recipe{{predictor}, nullptr, ""};
  if (predictor.quantity == "ivt") {
    if (!has_all(exact_terms(predictor))) {
      const auto recipe = flux_integral(at_hand, "q");
      return recipe ? recipe : flux_integral(at_hand, "r");
    }
    return Recipe{exact_terms(predictor),
                  [](std::span<const float> flux) { return std::hypot(flux[0], flux[1]); }, ""};
  }
  const double level = predictor.level_hpa;
  if (const std::vector<Term> humid{{"t", level}, {"r", level}};
      predictor.quantity == "q" && has_all(humid)) {
    return Recipe{humid,
                  [level](std::span<const float> air) { return specific_humidity(air[0], air[1], level); },
                  "derived from r and t"};
  }
  const std::vector<Term> moist{{"t", level}, {"q", level}};
  if (predictor.quantity != "r" || !has_all(moist)) return std::nullopt;
  return Recipe{moist,
                [level](std::span<const float> air) {
                  return static_cast<float>(relative_humidity(air[0], air[1], level));
                },
                "derived from q and t"};
}

double relative_humidity(double kelvin, double specific_humidity, double hpa) {
  const double vapour = 100 * hpa * specific_humidity / (kMassRatio + (1 - kMassRatio) * specific_humidity);
  return 100 * vapour / saturation_pa(kelvin);
}

}  // namespace dart
