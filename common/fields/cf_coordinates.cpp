#include "common/fields/cf_coordinates.h"

#include <netcdf.h>

#include <algorithm>
#include <cmath>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

constexpr std::string_view kSince = " since ";
constexpr std::string_view kCdoAbsoluteTime = "day as %y%m%d.%f";

bool among(std::string_view text, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, lower(text)) != names.end();
}

std::string units_of(const NetcdfVariable& variable) { return lower(variable.attributes.text("units")); }

bool is_standard(const NetcdfVariable& variable, std::string_view name) {
  return variable.attributes.text("standard_name") == name;
}

bool is_axis(const NetcdfVariable& variable, std::string_view name, std::string_view direction) {
  const std::string units = units_of(variable);
  return variable.shape.size() == 1 &&
         (is_standard(variable, name) || among(variable.name, {name, name.substr(0, 3)}) ||
          (units.starts_with("degree") && units.ends_with(direction)));
}

bool is_time(const NetcdfVariable& variable) {
  return units_of(variable).find(kSince) != std::string::npos || units_of(variable) == kCdoAbsoluteTime;
}

bool is_pressure(const NetcdfVariable& variable) {
  const std::string units = units_of(variable);
  return among(units,
               {"hpa", "pa", "mb", "mbar", "millibar", "millibars", "hectopascal", "pascal", "pascals"}) ||
         (units.empty() && among(variable.name, {"level", "lev", "plev", "pressure_level", "isobaricinhpa"}));
}

/// Whether a variable can label the data's maps: it varies along no dimension that the data lack.
bool fits(const NetcdfVariable& variable, const NetcdfVariable& data) {
  const size_t rank = variable.shape.size() - (variable.type == NC_CHAR && !variable.shape.empty() ? 1 : 0);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (variable.shape[axis] != 1 && std::ranges::count(data.dimensions, variable.dimensions[axis]) == 0)
      return false;
  }
  return &variable != &data;
}

bool is_dimension_coordinate(const NetcdfVariable& variable, const NetcdfVariable& data) {
  return variable.dimensions == std::vector{variable.name} &&
         std::ranges::count(data.dimensions, variable.name) > 0;
}

double seconds_in(std::string_view unit) {
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  if (among(unit, {"day", "d"})) return 86400;
  if (among(unit, {"hour", "hr", "h"})) return 3600;
  if (among(unit, {"minute", "min"})) return 60;
  if (among(unit, {"second", "sec", "s"})) return 1;
  if (unit == "millisecond") return 1e-3;
  if (unit == "microsecond") return 1e-6;
  return unit == "nanosecond" ? 1e-9 : 0;
}

std::optional<Time> after(std::optional<Time> epoch, double seconds) {
  constexpr double kThreeThousandYears = 1e11;
  if (!epoch || std::isnan(seconds) || std::abs(seconds) > kThreeThousandYears) return std::nullopt;
  return std::chrono::round<std::chrono::minutes>(*epoch + std::chrono::seconds{std::llround(seconds)});
}

}  // namespace

Coordinates find_coordinates(const NetcdfFile& file, const NetcdfVariable& data) {
  // Of several candidates, a dimension's own coordinate wins, and then the first.
  const auto find = [&](const auto& matches) {
    const NetcdfVariable* best = nullptr;
    for (const NetcdfVariable& variable : file.variables()) {
      if (!fits(variable, data) || !matches(variable)) continue;
      if (is_dimension_coordinate(variable, data)) return &variable;
      if (best == nullptr) best = &variable;
    }
    return best;
  };
  const auto find_axis = [&](std::string_view name, std::string_view direction) {
    return find([&](const auto& v) {
      return is_axis(v, name, direction) && std::ranges::count(data.dimensions, v.dimensions[0]) == 1;
    });
  };
  Coordinates found;
  found.latitude = find_axis("latitude", "north");
  found.longitude = find_axis("longitude", "east");
  if (found.latitude == nullptr || found.longitude == nullptr ||
      found.latitude->dimensions == found.longitude->dimensions) {
    found = {};
  }
  found.run = find([](const auto& v) { return is_time(v) && is_standard(v, "forecast_reference_time"); });
  found.time = find([](const auto& v) { return is_time(v) && among(v.name, {"valid_time", "start_time"}); });
  if (found.time == nullptr) {
    found.time = find([&](const auto& v) { return is_time(v) && &v != found.run && v.shape.size() <= 1; });
  }
  if (found.time == nullptr && found.run != nullptr) {
    if (const NetcdfVariable* step = file.find("step")) {
      if (std::ranges::any_of(file.read_coordinate(*step), [](double lead) { return lead != 0; })) {
        throw InputError("{} has forecast steps but no valid_time; save it with that coordinate",
                         file.origin());
      }
    }
    found.time = found.run;
  }
  found.level = find([](const auto& v) {
    return is_pressure(v) && (v.shape.empty() || v.dimensions == std::vector{v.name});
  });
  found.member = find(
      [](const auto& v) { return is_standard(v, "realization") || among(v.name, {"number", "member"}); });
  found.expver = find([](const auto& v) { return v.name == "expver"; });
  return found;
}

std::vector<double> read_degrees(const NetcdfFile& file, const NetcdfVariable& variable) {
  std::vector<double> degrees = file.read_coordinate(variable);
  if (variable.type == NC_FLOAT) {
    for (double& value : degrees)
      value = parse_number(fmt::to_string(static_cast<float>(value))).value_or(value);
  }
  return degrees;
}

std::vector<std::optional<Time>> read_times(const NetcdfFile& file, const NetcdfVariable& variable) {
  const std::string units = units_of(variable);
  const std::string calendar = variable.attributes.text("calendar");
  if (!among(calendar, {"", "standard", "gregorian", "proleptic_gregorian"})) {
    throw InputError("{}: the calendar '{}' has no real dates; convert it to 'standard'", file.origin(),
                     excerpt(calendar));
  }
  std::vector<std::optional<Time>> times;
  if (units == kCdoAbsoluteTime) {
    for (const double value : file.read_coordinate(variable)) {
      const int date = value > 0 && value < 1e8 ? static_cast<int>(value) : 0;
      times.push_back(after(make_time({date / 10000, date / 100 % 100, date % 100}), (value - date) * 86400));
    }
    return times;
  }
  const size_t since = units.find(kSince);
  const double unit_s = seconds_in(trim(std::string_view(units).substr(0, since)));
  const auto epoch = try_parse_time(units.substr(since + kSince.size()));
  // Before 1583 the standard calendar is the Julian one, days apart from ours.
  if (unit_s == 0 || !epoch || (civil(epoch->time).year < 1583 && calendar != "proleptic_gregorian")) {
    throw InputError("{}: cannot use the time units '{}'; save it with units like 'hours since 1900-01-01'",
                     file.origin(), excerpt(units));
  }
  for (const double value : file.read_coordinate(variable))
    times.push_back(after(epoch->time, value * unit_s));
  return times;
}

std::vector<double> read_levels_hpa(const NetcdfFile& file, const NetcdfVariable& variable) {
  std::vector<double> levels = file.read_coordinate(variable);
  const std::string units = units_of(variable);
  const bool in_pascals = units.empty()
                              ? std::ranges::any_of(levels, [](double level) { return level > 1100; })
                              : units.starts_with("pa");
  for (double& level : levels) level = std::round(in_pascals ? level : level * 100) / 100;
  return levels;
}

}  // namespace dart
