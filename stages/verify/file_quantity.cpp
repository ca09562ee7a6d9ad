#include "stages/verify/file_quantity.h"

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

constexpr double kLargest = 1e15;  // floats must hold its square

std::function<Array(size_t)> checked(const SceneStack& stack, const Target& target, double slack) {
  const double least = target.is_tbb() ? 50 : std::max(target.least - slack, -kLargest);
  const double most = target.is_tbb() ? 500 : std::min(target.most + slack, kLargest);
  return [=](size_t scene) {
    Array maps = stack.read(scene);
    const Range range = range_of(maps.values);
    const bool low = range.least < static_cast<float>(least);
    if (low || range.most > static_cast<float>(most)) {
      throw InputError(
          "{} has the value {:g}, which {} cannot take. Give {}, with NaN or a declared fill value for "
          "missing "
          "pixels, or name another quantity with --quantity",
          stack.path, low ? range.least : range.most, target.long_name(),
          target.is_tbb() ? "kelvin"
                          : fmt::format("values from {:g} to {}", std::max(target.least, -kLargest),
                                        target.amount(std::min(target.most, kLargest))));
    }
    return maps;
  };
}

}  // namespace

Target target_of(const PairedFiles& files, QuantitySettings stated) {
  const auto& [forecast, observed, times] = files;
  if (const auto& own = observed.quantity ? observed.quantity : forecast.quantity; own && stated.name.empty())
    stated = {own->name, own->units, own->above ? "above" : "below", own->least, own->most};
  if (!forecast.units.empty() && !observed.units.empty() &&
      plain_units(forecast.units) != plain_units(observed.units)) {
    throw InputError("{} is in '{}' and {} in '{}'; convert one, so that both have the same units",
                     forecast.path, excerpt(forecast.units), observed.path, excerpt(observed.units));
  }
  const SceneStack& labelled = observed.units.empty() ? forecast : observed;
  const std::string& units = labelled.units;
  if (units.empty()) return stated_target(stated, stated.name.empty() ? "K" : "");

  const std::optional<Target> preset = Target::from_units(units);
  if (stated.name.empty() && !preset) {
    throw InputError(
        "{} is in '{}', which does not say what it holds; add --quantity rain, or your own like --quantity "
        "'{{name: gust, event: above}}'",
        labelled.path, excerpt(units));
  }
  Target target = stated_target(stated, units);
  if (plain_units(target.units) != plain_units(units) || (target.is_rain() && preset && !preset->is_rain())) {
    throw InputError("{} is in '{}', but the quantity is {}{}; convert the files, or change --quantity",
                     labelled.path, excerpt(units), target.name,
                     stated.units.empty() ? "" : " in " + stated.units);
  }
  return target;
}

std::function<Array(size_t)> checked_observations(const SceneStack& observed, const Target& target) {
  // Values that were packed as integers come back a little off, such as rain of -0.0001 mm.
  const double width = target.most - target.least;
  return checked(observed, target, std::isfinite(width) ? 1e-6 * width : 0);
}

std::function<Array(size_t)> checked_forecasts(const SceneStack& forecast, const Scope& scope) {
  constexpr double kDeviations = 10;
  double slack = kDeviations * scope.scales.deviation;
  // Dry observations have no deviation.
  for (const double threshold : scope.thresholds) slack = std::max(slack, std::abs(threshold));
  return checked(forecast, scope.target, slack);
}

}  // namespace dart
