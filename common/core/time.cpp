#include "common/core/time.h"

#include <fmt/chrono.h>

#include <regex>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {

namespace chrono = std::chrono;

Civil civil(Time time) {
  const auto midnight = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date{midnight};
  const auto second = static_cast<int>((time - midnight).count());
  return {.year = static_cast<int>(date.year()),
          .month = static_cast<int>(static_cast<unsigned>(date.month())),
          .day = static_cast<int>(static_cast<unsigned>(date.day())),
          .hour = second / 3600,
          .minute = second / 60 % 60,
          .second = second % 60};
}

std::optional<Time> make_time(const Civil& parts) {
  const auto date = chrono::year{parts.year} / parts.month / parts.day;
  if (!date.ok() || parts.hour > 23 || parts.minute > 59 || parts.second > 59) return std::nullopt;
  return chrono::sys_days{date} + chrono::seconds{parts.hour * 3600 + parts.minute * 60 + parts.second};
}

std::string iso(Time time) { return fmt::format("{:%FT%T}", time); }

std::string stamp(Time time) { return fmt::format("{:%Y%m%d_%H%M}", time); }

std::string readable(Time time) { return fmt::format("{:%F %R}", time); }

std::string month_of(Time time) { return fmt::format("{:%Y-%m}", time); }

Time month_start(Time time) { return chrono::floor<chrono::days>(time) - chrono::days{civil(time).day - 1}; }

Time now() { return chrono::floor<chrono::seconds>(chrono::system_clock::now()); }

std::optional<ParsedTime> try_parse_time(std::string_view text) {
  // Groups of both: 1-3 date, 4-6 clock, 7 AM or PM, 8-10 zone sign, hours and minutes.
  static const std::string kEnding = R"((?:\.0*)? *([AP]M)? *(?:Z|UTC|GMT)? *(?:([+-])(\d\d?):?(\d\d)?)?)?)";
  static const std::regex kSeparated(
      R"((\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:[T_]| +)(\d\d?)(?:(?::|(?=\d\d))(\d\d?)(?::?(\d\d?))?)?)" +
          kEnding,
      std::regex::icase);
  static const std::regex kCompact(
      R"((\d{4})(\d\d)(\d\d)(?:[T_ ]?(\d\d)(?::?(\d\d)(?::?(\d\d))?)?)" + kEnding, std::regex::icase);
  constexpr size_t kLongestTime = 64;

  const std::string trimmed{trim(text)};
  std::smatch match;
  if (trimmed.size() > kLongestTime ||
      !(std::regex_match(trimmed, match, kSeparated) || std::regex_match(trimmed, match, kCompact))) {
    return std::nullopt;
  }
  const auto number = [&](int group) { return match[group].matched ? std::stoi(match[group]) : 0; };
  int hour = number(4);
  if (match[7].matched) {
    if (hour < 1 || hour > 12) return std::nullopt;
    hour = hour % 12 + (lower(match[7].str()) == "pm" ? 12 : 0);
  }
  const auto local = make_time({number(1), number(2), number(3), hour, number(5), number(6)});
  if (!local || number(9) > 14 || number(10) > 59) return std::nullopt;
  const chrono::minutes offset{(match[8] == "-" ? -1 : 1) * (number(9) * 60 + number(10))};
  return ParsedTime{*local - offset, match[4].matched};
}

Time parse_time(std::string_view text) {
  if (const auto parsed = try_parse_time(text)) return parsed->time;
  throw InputError("'{}' is not a time; write it year first, like 2023-08-07T12:00", excerpt(text));
}

}  // namespace dart
