#include "common/dataset/thresholds.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace dart {
namespace {

constexpr double kPaperHeadlineK = 220;

std::vector<Threshold> typed_or_default(const VerifySettings& settings, const Target& target) {
  if (!settings.thresholds.empty()) return settings.thresholds;
  if (target.is_tbb()) return {{230}, {kPaperHeadlineK}, {210}};
  if (target.is_rain() && (target.units == "mm" || target.units == "mm/day")) return {{1}, {10}, {20}};
  if (target.is_rain() && target.units == "mm/h") return {{1}, {5}, {10}};
  if (target.above) return {{90, true}, {95, true}, {99, true}};
  return {{10, true}, {5, true}, {1, true}};
}

double calmest_percent(const Target& target) { return target.above ? 0 : 100; }

double default_headline(std::vector<double> values, const Target& target) {
  if (target.is_tbb())
    return *std::ranges::min_element(values, {},
                                     [](double value) { return std::abs(value - kPaperHeadlineK); });
  std::ranges::sort(values, std::greater(), [&](double value) { return target.oriented(value); });
  return values[(values.size() - 1) / 2];
}

Thresholds from_basis(Stage& stage, const Json& basis, std::string_view remedy) {
  return resolve_thresholds(stage.study().verify, target_in(basis), [&](const std::vector<double>& percents) {
    std::vector<double> values;
    for (const double percent : percents) {
      const Json value =
          basis.value("percentiles", Json::object()).value(fmt::format("p{}", percent), Json());
      if (value.is_null())
        throw MissingArtifact(
            "the percentiles of verify.thresholds are not measured yet; run {} first, or dart-run", remedy);
      values.push_back(value);
    }
    return values;
  });
}

}  // namespace

std::vector<double> wanted_percents(const VerifySettings& settings, const Target& target) {
  std::vector<Threshold> all = typed_or_default(settings, target);
  if (settings.headline) all.push_back(*settings.headline);
  std::vector<double> percents;
  for (const auto& [value, is_percentile] : all) {
    if (is_percentile && !std::ranges::contains(percents, value)) percents.push_back(value);
  }
  if (!percents.empty()) percents.push_back(calmest_percent(target));
  return percents;
}

Thresholds resolve_thresholds(const VerifySettings& settings, const Target& target,
                              const Percentiles& percentiles) {
  const std::vector<double> percents = wanted_percents(settings, target);
  const std::vector<double> found = percents.empty() ? percents : percentiles(percents);
  Thresholds resolved{target};
  const auto add = [&](const Threshold& threshold, const std::string& setting, bool typed) {
    double value = threshold.value;
    if (threshold.is_percentile) {
      value = found[std::ranges::find(percents, value) - percents.begin()];
      if (value == found.back() && !typed) return value;
      if (value == found.back()) {
        throw InputError("{}: p{} is {}, which every pixel reaches; take a percentile further out", setting,
                         threshold.value, target.amount(value));
      }
    }
    check_level(setting, value, target);
    if (!std::ranges::contains(resolved.values, value)) resolved.values.push_back(value);
    return value;
  };
  for (const Threshold& threshold : typed_or_default(settings, target))
    add(threshold, "verify.thresholds", !settings.thresholds.empty());
  if (settings.headline) resolved.headline = add(*settings.headline, "verify.headline", true);
  if (resolved.values.empty()) {
    throw InputError(
        "{} is {} at over 99% of the pixels, so it has no default thresholds; set verify.thresholds",
        target.long_name(), target.amount(found.back()));
  }
  if (!settings.headline) resolved.headline = default_headline(resolved.values, target);
  return resolved;
}

Json verify_values(Stage& stage, const Thresholds& thresholds) {
  Json values = stage.settings("verify");
  values.update({{"thresholds", thresholds.values}, {"headline", thresholds.headline}});
  return values;
}

Json threshold_basis(Stage& stage) {
  const Layout layout = stage.layout();
  const Target target =
      stage.study().observes() ? target_in(read_json(stage.input(layout.stats()))) : Target();
  Json basis = with_target(Json::object(), target);
  if (!wanted_percents(stage.study().verify, target).empty())
    basis["percentiles"] = read_json(stage.input(layout.percentiles())).at("percentiles");
  return basis;
}

Thresholds read_thresholds(Stage& stage) {
  return from_basis(stage, threshold_basis(stage), "dart-normalize");
}

Thresholds read_thresholds(Stage& stage, const std::string& model) {
  const fs::path span = stage.layout().calibration_span(model);
  const bool needed = stage.study().observes() || fs::exists(span);
  return from_basis(stage, needed ? read_json(stage.input(span)) : Json::object(), "dart-calibrate");
}

}  // namespace dart
