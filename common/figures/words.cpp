#include "common/figures/words.h"

#include <fmt/format.h>

#include <array>
#include <charconv>

namespace dart {

std::string topic_of(const Target& target) {
  if (target.is_tbb()) return "Cold cloud";
  std::string topic = target.long_name();
  if (target.is_rain()) topic.front() = 'R';
  return topic;
}

std::string short_event(const Target& target, double threshold) {
  return (target.above ? "≥ " : "≤ ") + target.amount(threshold);
}

std::string with_units(std::string_view label, const Target& target) {
  return target.units.empty() || target.units == "1" ? std::string(label)
                                                     : fmt::format("{} ({})", label, target.units);
}

std::string plain_digits(double value) {
  std::array<char, 400> digits{};  // room for any double
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr};
}

}  // namespace dart
