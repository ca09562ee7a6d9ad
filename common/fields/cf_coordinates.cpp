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
  return units_of(variable).contains(kSince) || units_of(variable) == kCdoAbsoluteTime;
}

bool is_pressure(const NetcdfVariable& variable) {
  const std::string units = units_of(variable);
  return among(units,
               {"hpa", "pa", "mb", "mbar", "millibar", "millibars", "hectopascal", "pascal", "pascals"}) ||
         (units.empty() && among(variable.name, {"level", "lev", "plev", "pressure_level", "isobaricinhpa"}));
}

/// Whether a variable can label the data's maps: it varies along no dimension that the data lack.
bool fits(const NetcdfVariable& variable, const NetcdfVariable& data) {
  if (!data.group.starts_with(variable.group)) return false;
  const size_t rank = variable.shape.size() - (variable.type == NC_CHAR && !variable.shape.empty() ? 1 : 0);
  for (size_t axis = 0; axis < rank; ++axis) {
    const size_t shared =
        std::ranges::find(data.dimensions, variable.dimensions[axis]) - data.dimensions.begin();
    if (variable.shape[axis] != 1 &&
        (shared == data.shape.size() || data.shape[shared] != variable.shape[axis]))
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

constexpr std::array kCrsAttributes{"crs_wkt",      "spatial_ref", "proj4",
                                    "proj4_params", "proj4text",   "epsg_code"};

/// The one that the variable names, or else the first in reach, as rioxarray leaves it.
const NetcdfVariable* find_grid_mapping(const NetcdfFile& file, const NetcdfVariable& data) {
  const std::string named = data.attributes.text("grid_mapping");
  const std::string name = named.substr(0, named.find(':'));
  for (const std::string& path : {data.group + name, name}) {
    if (const NetcdfVariable* mapping = file.find(path)) return mapping;
  }
  for (const NetcdfVariable& variable : file.variables()) {
    const auto has = [&](const char* attribute) { return variable.attributes.texts.contains(attribute); };
    if (data.group.starts_with(variable.group) &&
        (has("grid_mapping_name") || std::ranges::any_of(kCrsAttributes, has)))
      return &variable;
  }
  return nullptr;
}

bool is_projected_axis(const NetcdfVariable& variable, std::string_view letter,
                       std::initializer_list<std::string_view> names) {
  return variable.shape.size() == 1 &&
         (among(variable.name, names) || among(variable.attributes.text("standard_name"), names) ||
          lower(variable.attributes.text("axis")) == letter);
}

/// The first node and the step.
std::pair<double, double> read_even_axis(const NetcdfFile& file, const NetcdfVariable& variable) {
  const std::vector<double> axis = file.read_coordinate(variable);
  const double step =
      axis.size() < 2 ? 0 : (axis.back() - axis.front()) / static_cast<double>(axis.size() - 1);
  bool even = step != 0;
  for (size_t node = 0; node < axis.size(); ++node)
    even &= std::abs(axis[node] - axis.front() - static_cast<double>(node) * step) <= 0.05 * std::abs(step);
  if (!even) {
    throw InputError("{}: the projected axis '{}' is not evenly spaced; regrid the file, as with gdalwarp",
                     file.origin(), variable.name);
  }
  return {axis.front(), step};
}

}  // namespace

Coordinates find_coordinates(const NetcdfFile& file, const NetcdfVariable& data) {
  // Of several candidates, a dimension's own coordinate wins, then the nearest group's, and then the first.
  const auto find = [&](const auto& matches) {
    const NetcdfVariable* best = nullptr;
    const auto rank = [&](const NetcdfVariable& variable) {
      return std::pair(is_dimension_coordinate(variable, data), variable.group.size());
    };
    for (const NetcdfVariable& variable : file.variables()) {
      if (fits(variable, data) && matches(variable) && (best == nullptr || rank(variable) > rank(*best)))
        best = &variable;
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
  const NetcdfVariable* mapping = find_grid_mapping(file, data);
  const bool is_rotated = mapping != nullptr && data.attributes.texts.contains("grid_mapping") &&
                          mapping->attributes.text("grid_mapping_name") == "rotated_latitude_longitude";
  const auto are_axes = [&](const NetcdfVariable* first, const NetcdfVariable* second) {
    return first != nullptr && second != nullptr && first->dimensions != second->dimensions &&
           std::ranges::contains(data.dimensions, first->dimensions[0]) &&
           std::ranges::contains(data.dimensions, second->dimensions[0]);
  };
  const NetcdfVariable* y = find([](const auto& v) {
    return is_projected_axis(v, "y", {"y", "northing", "rlat", "projection_y_coordinate", "grid_latitude"});
  });
  const NetcdfVariable* x = find([](const auto& v) {
    return is_projected_axis(v, "x", {"x", "easting", "rlon", "projection_x_coordinate", "grid_longitude"});
  });
  // A rotated grid's axes may be called lat and lon. A regridded file may still name its old mapping.
  if (!are_axes(found.latitude, found.longitude) ||
      (is_rotated && is_standard(*found.latitude, "grid_latitude"))) {
    found = mapping != nullptr && are_axes(y, x) ? Coordinates{.grid_mapping = mapping, .y = y, .x = x}
                                                 : Coordinates{};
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
  const size_t since = units.find(kSince);
  const auto epoch =
      since == std::string::npos ? std::nullopt : try_parse_time(units.substr(since + kSince.size()));
  // IMERG calls its calendar julian, whose leap years are ours from 1901 to 2099.
  const bool is_like_ours = among(calendar, {"julian"}) && epoch && civil(epoch->time).year > 1900;
  if (!is_like_ours && !among(calendar, {"", "standard", "gregorian", "proleptic_gregorian"})) {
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
  const double unit_s = seconds_in(trim(std::string_view(units).substr(0, since)));
  // Before 1583 the standard calendar is the Julian one, days apart from ours.
  if (unit_s == 0 || !epoch || (civil(epoch->time).year < 1583 && calendar != "proleptic_gregorian")) {
    throw InputError("{}: cannot use the time units '{}'; save it with units like 'hours since 1900-01-01'",
                     file.origin(), excerpt(units));
  }
  for (const double value : file.read_coordinate(variable))
    times.push_back(after(epoch->time, value * unit_s));
  return times;
}

std::vector<std::optional<Period>> read_periods(const NetcdfFile& file, const NetcdfVariable& time) {
  const NetcdfVariable* stored = file.find(time.group + time.attributes.text("bounds"));
  if (stored == nullptr || element_count(stored->shape) != 2 * element_count(time.shape)) return {};
  NetcdfVariable bounds = *stored;
  if (!is_time(bounds)) bounds.attributes.texts = time.attributes.texts;
  const std::vector<std::optional<Time>> ends = read_times(file, bounds);
  std::vector<std::optional<Period>> periods(ends.size() / 2);
  for (size_t index = 0; index < periods.size(); ++index) {
    if (ends[2 * index] && ends[2 * index] < ends[2 * index + 1])
      periods[index] = Period{*ends[2 * index], *ends[2 * index + 1]};
  }
  return periods;
}

ProjectedGrid read_projected_grid(const NetcdfFile& file, const Coordinates& coordinates) {
  const Attributes& mapping = coordinates.grid_mapping->attributes;
  const auto [x, x_step] = read_even_axis(file, *coordinates.x);
  const auto [y, y_step] = read_even_axis(file, *coordinates.y);
  ProjectedGrid grid{.grid_mapping = mapping.texts,
                     .units = coordinates.x->attributes.text("units"),
                     .rows = coordinates.y->shape[0],
                     .columns = coordinates.x->shape[0],
                     .affine = {x, x_step, 0, y, 0, y_step}};
  for (const auto& [name, values] : mapping.numbers)
    grid.grid_mapping[name] =
        values.size() == 1 ? fmt::to_string(values[0]) : fmt::format("{{{}}}", fmt::join(values, ","));
  for (const char* attribute : kCrsAttributes) {
    if (grid.crs.empty()) grid.crs = mapping.text(attribute);
  }
  return grid;
}

bool is_auxiliary(const NetcdfFile& file, const NetcdfVariable& variable) {
  return variable.type == NC_CHAR || variable.name.ends_with("_bnds") || variable.name.ends_with("_bounds") ||
         among(variable.name, {"lat", "lon", "latitude", "longitude"}) ||
         among(units_of(variable), {"degrees_north", "degrees_east"}) ||
         std::ranges::any_of(file.variables(), [&](const NetcdfVariable& other) {
           return other.attributes.text("bounds") == variable.name;
         });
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
