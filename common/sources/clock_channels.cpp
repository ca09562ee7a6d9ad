#include "common/sources/clock_channels.h"

#include <cmath>
#include <numbers>

namespace dart {

float clock_value(std::string_view channel, Time time) {
  using namespace std::chrono;
  const bool is_daily = channel.starts_with("hour");
  const year this_year{civil(time).year};
  const sys_days start = is_daily ? floor<days>(time) : sys_days{this_year / 1 / 1};
  const sys_days end = is_daily ? start + days{1} : sys_days{(this_year + years{1}) / 1 / 1};
  const double angle = 2 * std::numbers::pi * (duration<double>(time - start) / (end - start));
  const double value = channel.ends_with("sin") ? std::sin(angle) : std::cos(angle);
  // Standardising would blow sin(pi) up into a signal, in a study at 00 and 12 UTC.
  return std::abs(value) < 1e-12 ? 0 : static_cast<float>(value);
}

}  // namespace dart
