#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace dart {

/// An instant in UTC.
using Time = std::chrono::sys_seconds;

/// Modified Julian Days count from here.
constexpr Time kJulianEpoch = std::chrono::sys_days{std::chrono::year{1858} / 11 / 17};

struct Civil {
  int year = 1970;
  int month = 1;
  int day = 1;
  int hour = 0;
  int minute = 0;
  int second = 0;
};

Civil civil(Time time);

/// Empty for a date or a time of day that does not exist.
std::optional<Time> make_time(const Civil& parts);

std::string iso(Time time);       ///< 2023-08-07T12:00:00
std::string stamp(Time time);     ///< 20230807_1200
std::string readable(Time time);  ///< 2023-08-07 12:00
std::string month_of(Time time);  ///< 2023-08
Time month_start(Time time);
Time now();

struct ParsedTime {
  Time time;
  bool has_clock = false;  ///< false for a bare date
};

/// Reads a year-first time as people write it: ISO 8601 with a T or a space, a stamp, or a bare date.
/// A zone offset is applied. Day-first and month-first dates are ambiguous, and give nothing.
std::optional<ParsedTime> try_parse_time(std::string_view text);

/// The same, throwing an InputError.
Time parse_time(std::string_view text);

}  // namespace dart
