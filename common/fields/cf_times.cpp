#include "common/fields/cf_times.h"

#include <netcdf.h>

#include <algorithm>
#include <cmath>
#include <regex>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_candidates.h"

namespace dart {
namespace {

constexpr std::string_view kSince = " since ";
constexpr std::string_view kCdoAbsoluteTime = "day as %y%m%d.%f";
constexpr double kThreeThousandYears = 1e11;  // in seconds

std::string units_of(const NetcdfVariable& variable) { return lower(variable.attributes.text("units")); }

/// UDUNITS also allows a fraction of a second, UTC after a bare date, and a zone of 0:00 with no sign.
std::optional<Time> parse_instant(std::string_view text) {
  constexpr size_t kLongest = 64;
  std::optional<ParsedTime> parsed = try_parse_time(text);
  if (!parsed && text.size() <= kLongest) {
    static const std::regex kNeedless(R"((:\d\d?)\.\d+| *(?:z|utc|gmt| 0?0:00)$)");
    parsed = try_parse_time(std::regex_replace(lower(trim(text)), kNeedless, "$1"));
  }
  return parsed.transform([](const ParsedTime& one) { return one.time; });
}

std::optional<Duration> duration_of(double seconds) {
  if (std::isnan(seconds) || std::abs(seconds) > kThreeThousandYears) return std::nullopt;
  return Duration{std::llround(seconds)};
}

std::optional<Time> after(std::optional<Time> epoch, double seconds) {
  const std::optional<Duration> duration = duration_of(seconds);
  if (!epoch || !duration) return std::nullopt;
  return std::chrono::round<std::chrono::minutes>(*epoch + *duration);
}

/// Float32 holds seconds since 1970 only to two minutes. A time that is so coarse is the round one that gives
/// the stored number, and is refused if there is none or if slots of ten minutes could not be told apart.
std::optional<Time> meant_by_float(const NetcdfFile& file, const NetcdfVariable& variable, Time epoch,
                                   double value, double unit_s) {
  const float size = std::abs(static_cast<float>(value));
  const double precision_s = (std::nextafter(size, HUGE_VALF) - size) * unit_s;
  if (precision_s <= 60 || !duration_of(value * unit_s)) return after(epoch, value * unit_s);
  const double stored_s = static_cast<double>(epoch.time_since_epoch().count()) + value * unit_s;
  for (const double step_s : {3600, 1800, 600, 900, 300}) {
    const double round_s = step_s * std::round(stored_s / step_s);
    const bool resolves = precision_s < (step_s == 3600 ? step_s : std::min(step_s, 600.0));
    if (resolves && std::abs(round_s - stored_s) <= precision_s / 2 + 1) return after(Time{}, round_s);
  }
  throw InputError(
      "{}: '{}' is float32, whose precision is only {:.0f} s in '{}', so its time near {} is in doubt; save "
      "the times as float64 or integers",
      file.origin(), variable.name, precision_s, excerpt(units_of(variable)),
      iso(*after(epoch, value * unit_s)));
}

std::vector<std::optional<Time>> read_written_times(const NetcdfFile& file, const NetcdfVariable& variable) {
  std::vector<std::optional<Time>> times;
  for (const std::string& text : file.read_texts(variable)) {
    const std::optional<Time> time = parse_instant(text);
    if (!time) {
      throw InputError("{}: '{}' holds '{}', which is not a time; write it like 2023-08-07T12:00",
                       file.origin(), variable.name, excerpt(text));
    }
    times.push_back(after(time, 0));
  }
  return times;
}

std::vector<std::optional<Time>> read_cdo_times(const NetcdfFile& file, const NetcdfVariable& variable) {
  if (variable.type == NC_FLOAT) {
    throw InputError("{}: '{}' is float32, whose precision cannot hold a date; save the times as float64",
                     file.origin(), variable.name);
  }
  std::vector<std::optional<Time>> times;
  for (const double value : file.read_coordinate(variable)) {
    const int date = value > 0 && value < 1e8 ? static_cast<int>(value) : 0;
    times.push_back(after(make_time({date / 10000, date / 100 % 100, date % 100}), (value - date) * 86400));
  }
  return times;
}

double lead_unit_s(const NetcdfVariable& variable) {
  if (const std::string units = units_of(variable); !units.empty()) return seconds_in(units);
  const std::string name = lower(variable.name);
  return mentions(name, "hour fhr") ? 3600 : seconds_in(std::string_view(name).substr(name.rfind('_') + 1));
}

}  // namespace

bool are_time_units(std::string_view units) {
  return units.contains(kSince) || units == kCdoAbsoluteTime ||
         ((units.contains(" after ") || units.contains(" from ")) &&
          seconds_in(units.substr(0, units.find(' '))) != 0);
}

double seconds_in(std::string_view unit) {
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>({{"hour hr h", 3600},
                                                                              {"second sec s", 1},
                                                                              {"day d", 86400},
                                                                              {"minute min", 60},
                                                                              {"week", 604800},
                                                                              {"millisecond ms", 1e-3},
                                                                              {"microsecond us", 1e-6},
                                                                              {"nanosecond ns", 1e-9}});
  const auto found =
      std::ranges::find_if(kUnits, [&](const auto& known) { return is_among(unit, known.first); });
  return found == kUnits.end() ? 0 : found->second;
}

std::vector<std::optional<Time>> read_times(const NetcdfFile& file, const NetcdfVariable& variable) {
  const std::string units = units_of(variable);
  if (variable.is_text() && !are_time_units(units)) return read_written_times(file, variable);
  const std::string calendar = lower(variable.attributes.text("calendar"));
  const size_t since = units.find(kSince);
  const auto epoch =
      since == std::string::npos ? std::nullopt : parse_instant(units.substr(since + kSince.size()));
  // IMERG calls its calendar julian, whose leap years are ours from 1901 to 2099.
  const bool is_like_ours = calendar == "julian" && epoch && civil(*epoch).year > 1900;
  if (!is_like_ours && !calendar.empty() && !is_among(calendar, "standard gregorian proleptic_gregorian")) {
    throw InputError("{}: the calendar '{}' has no real dates; convert it to 'standard'", file.origin(),
                     excerpt(calendar));
  }
  if (units == kCdoAbsoluteTime) return read_cdo_times(file, variable);
  const double unit_s = seconds_in(trim(std::string_view(units).substr(0, since)));
  // Before 1583 the standard calendar is the Julian one, days apart from ours.
  if (unit_s == 0 || !epoch || (civil(*epoch).year < 1583 && calendar != "proleptic_gregorian")) {
    throw InputError(
        "{}: cannot use the time units '{}' of '{}'; save it with units like 'hours since 1900-01-01'",
        file.origin(), excerpt(units), variable.name);
  }
  std::vector<std::optional<Time>> times;
  for (const double value : file.read_coordinate(variable)) {
    times.push_back(variable.type == NC_FLOAT ? meant_by_float(file, variable, *epoch, value, unit_s)
                                              : after(epoch, value * unit_s));
  }
  return times;
}

bool has_lead_units(const NetcdfVariable& variable) { return lead_unit_s(variable) != 0; }

std::vector<std::optional<Duration>> read_leads(const NetcdfFile& file, const NetcdfVariable& variable) {
  const double unit_s = lead_unit_s(variable);
  if (unit_s == 0) {
    throw InputError("{}: the lead time '{}' is in '{}'; give it units like 'hours', or add a valid_time",
                     file.origin(), variable.name, excerpt(units_of(variable)));
  }
  std::vector<std::optional<Duration>> leads;
  for (const double value : file.read_coordinate(variable))
    leads.push_back(duration_of(60 * std::round(value * unit_s / 60)));
  return leads;
}

std::optional<NetcdfVariable> bounds_of(const NetcdfFile& file, const NetcdfVariable& coordinate) {
  for (const char* attribute : {"bounds", "climatology"}) {
    const NetcdfVariable* stored = file.resolve(coordinate.attributes.text(attribute), coordinate);
    if (stored == nullptr || element_count(stored->shape) != 2 * element_count(coordinate.shape)) continue;
    NetcdfVariable bounds = *stored;
    const std::string own = units_of(bounds);
    if (are_time_units(units_of(coordinate)) ? !are_time_units(own) : own.empty())
      bounds.attributes.texts["units"] = coordinate.attributes.text("units");
    bounds.attributes.texts.try_emplace("calendar", coordinate.attributes.text("calendar"));
    return bounds;
  }
  return std::nullopt;
}

}  // namespace dart
