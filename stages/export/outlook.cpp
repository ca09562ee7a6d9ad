#include "stages/export/outlook.h"

#include <cmath>

namespace dart {

std::string Bulletin::field_name() const {
  constexpr auto kTaken = std::to_array<std::string_view>(
      {"time", "member", "run", "lead_time", "crs", "assessed", "flagged", "latitude", "longitude"});
  const bool taken = std::ranges::contains(kTaken, target.name) || target.name.starts_with("probability");
  return (taken ? "forecast_" : "") + target.name;
}

std::string Bulletin::probability_title(double threshold) const {
  return target.is_tbb() ? fmt::format("probability of {} or colder", target.amount(threshold))
                         : fmt::format("probability of {} {}", target.long_name(), target.event(threshold));
}

bool Outlook::is_assessed() const {
  return std::ranges::any_of(ground_warnings.values, [](float value) { return !std::isnan(value); });
}

}  // namespace dart
