#include "common/fields/cf_statistics.h"

#include <algorithm>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_candidates.h"

namespace dart {
namespace {

/// The last method but `point` over an axis that is chosen, in cell_methods like "area: time: mean
/// (interval: 1 hour) time: sum". Empty if there is none.
std::string method_over(const NetcdfVariable& data, const std::function<bool(std::string_view)>& is_chosen) {
  std::string words;
  for (int depth = 0; const char letter : lower(data.attributes.text("cell_methods"))) {
    depth += letter == '(' ? 1 : 0;
    if (depth == 0) words += letter == ':' ? ": " : std::string(1, letter);
    depth -= letter == ')' && depth > 0 ? 1 : 0;
  }
  std::string method;
  bool applies = false;
  for (const std::string_view word : split(words, " ,")) {
    if (word.ends_with(':')) {
      applies |= is_chosen(word.substr(0, word.size() - 1));
    } else if (!word.empty() && std::exchange(applies, false) && !is_among(word, "point instantaneous")) {
      method = word;
    }
  }
  return method;
}

}  // namespace

StatedStatistic statistic_over_time(const NetcdfVariable& data, const Coordinates& coordinates) {
  const std::string method = method_over(data, [&](std::string_view axis) {
    return is_among(axis, "time valid_time forecast_period step lead_time leadtime month year") ||
           std::ranges::any_of(
               std::array{coordinates.time, coordinates.lead},
               [&](const NetcdfVariable* one) { return one != nullptr && lower(one->name) == axis; });
  });
  const std::string step_type = data.attributes.text("GRIB_stepType");
  const bool is_monthly = step_type.starts_with("avg") && step_type != "avg";
  if (!method.empty() && !is_monthly) {
    return {is_among(method, "mean average")                   ? Statistic::kMean
            : is_among(method, "sum accumulated accumulation") ? Statistic::kSum
                                                               : Statistic::kOther,
            fmt::format("cell_methods '{}'", excerpt(data.attributes.text("cell_methods")))};
  }
  const Statistic statistic = statistic_of_step_type(step_type);
  if (statistic == Statistic::kNone) return {};
  return {statistic, fmt::format("GRIB_stepType '{}'", excerpt(step_type)), is_monthly};
}

std::string_view ensemble_suffix(const NetcdfVariable& data) {
  const std::string data_type = data.attributes.text("GRIB_dataType");
  const std::string method =
      method_over(data, [](std::string_view axis) { return is_among(axis, "realization number member"); });
  if (data_type == "es" || is_among(method, "standard_deviation variance range")) return "_ensemble_spread";
  return data_type == "ep" ? "_probability" : "";
}

}  // namespace dart
