#include "common/fields/cf_coordinates.h"

#include <algorithm>
#include <cmath>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_candidates.h"
#include "common/fields/cf_grids.h"
#include "common/fields/cf_time_roles.h"

namespace dart {
namespace {

/// What marks the coordinates of one direction.
struct Direction {
  std::string_view standard_name;
  std::string_view names;
  std::string_view units;
  std::string_view letter;
  std::string_view projected_names;
};

constexpr Direction kNorth{
    "latitude", "latitude lat lats nav_lat xlat",
    "degrees_north degree_north degrees_n degree_n degreesn degreen", "y",
    "y northing rlat projection_y_coordinate projection_y_angular_coordinate grid_latitude"};
constexpr Direction kEast{
    "longitude", "longitude lon lons long nav_lon xlong",
    "degrees_east degree_east degrees_e degree_e degreese degreee", "x",
    "x easting rlon projection_x_coordinate projection_x_angular_coordinate grid_longitude"};

constexpr std::string_view kPascals = "pa pascal pascals";
constexpr std::string_view kHectopascals = "hpa mb mbar millibar millibars hectopascal hectopascals";
constexpr std::string_view kLevelNames =
    "level levels lev plev pressure pres pressure_level isobaric isobaricinhpa isobaricinpa";
constexpr std::string_view kMemberNames =
    "number member members realization realizations realisation ens ensemble ensemble0 ens_mem "
    "ens_member ensemble_member ensemble_members ensemble_number ensemble_id member_id perturbation "
    "perturbation_number perturbationnumber";

bool is_geographic(const CfCandidate& one, const Direction& direction) {
  if (one.standard_name == direction.standard_name) return true;
  if (is_among(one.standard_name, direction.projected_names) || is_among(one.name, "rlat rlon") ||
      is_among("rotated", one.long_name) ||
      is_among(one.units, "m km meter meters metre metres rad radian radians"))
    return false;
  return is_among(one.name, direction.names) || is_among(one.units, direction.units) ||
         (one.units.starts_with("degree") && one.units.ends_with(direction.letter == "y" ? "north" : "east"));
}

bool is_projected(const CfCandidate& one, const Direction& direction) {
  return is_among(one.name, direction.projected_names) ||
         is_among(one.standard_name, direction.projected_names) || is_among(one.name, direction.names) ||
         lower(one.variable->attributes.text("axis")) == direction.letter;
}

enum class Span : char { kOneAxisEach, kEveryCell };

/// Those of the north and of the east, or neither.
std::pair<const CfCandidate*, const CfCandidate*> find_pair(const Candidates& candidates, Span span,
                                                            bool (*matches)(const CfCandidate&,
                                                                            const Direction&)) {
  const auto find = [&](const Direction& direction) {
    return candidates.best([&](const CfCandidate& one) {
      const bool has_span = span == Span::kEveryCell
                                ? one.shared_dimensions > 1
                                : one.shared_dimensions == 1 && one.variable->shape.size() == 1;
      return has_span && matches(one, direction);
    });
  };
  const CfCandidate* north = find(kNorth);
  const CfCandidate* east = find(kEast);
  if (north == nullptr || east == nullptr ||
      (span == Span::kOneAxisEach && north->variable->dimensions == east->variable->dimensions))
    return {};
  return {north, east};
}

const NetcdfVariable* variable_of(const CfCandidate* candidate) {
  return candidate == nullptr ? nullptr : candidate->variable;
}

/// The one that the variable names, or else the one in reach, as rioxarray leaves it.
const NetcdfVariable* find_grid_mapping(const Candidates& candidates, const NetcdfVariable* x) {
  // One name, or several like "osgb: x y wgs84: lat lon".
  const std::string named = candidates.data.attributes.text("grid_mapping");
  std::string_view name = std::string_view(named).substr(0, named.find(':'));
  for (std::string_view last; const std::string_view word : split(named, " ")) {
    if (word.ends_with(':')) last = word.substr(0, word.size() - 1);
    if (x != nullptr && word == x->name && !last.empty()) name = last;
  }
  if (const NetcdfVariable* mapping = candidates.file.resolve(name, candidates.data)) return mapping;
  if (!crs_in(candidates.data.attributes).empty()) return &candidates.data;
  const auto is_mapping = [](const CfCandidate& one) {
    const Attributes& attributes = one.variable->attributes;
    return one.shared_dimensions == 0 &&
           (attributes.texts.contains("grid_mapping_name") || !crs_in(attributes).empty());
  };
  const CfCandidate* first = candidates.best(is_mapping);
  const bool has_rival = first != nullptr && candidates.any([&](const CfCandidate& one) {
    return &one != first && is_mapping(one) && one.binding >= first->binding &&
           one.variable->group == first->variable->group &&
           one.variable->attributes.numbers != first->variable->attributes.numbers;
  }) != nullptr;
  return has_rival ? nullptr : variable_of(first);
}

void find_grid(const Candidates& candidates, Coordinates& found) {
  const auto [latitude, longitude] = find_pair(candidates, Span::kOneAxisEach, is_geographic);
  const auto [cell_latitudes, cell_longitudes] = find_pair(candidates, Span::kEveryCell, is_geographic);
  const auto [y, x] = find_pair(candidates, Span::kOneAxisEach, is_projected);
  found.grid_mapping = find_grid_mapping(candidates, variable_of(x));
  // A rotated grid's axes may be called lat and lon. A regridded file may still name its old mapping.
  const bool names_rotation =
      found.grid_mapping != nullptr && candidates.data.attributes.texts.contains("grid_mapping") &&
      found.grid_mapping->attributes.text("grid_mapping_name") == "rotated_latitude_longitude";
  if (latitude == nullptr || (names_rotation && cell_latitudes != nullptr)) {
    found.y = variable_of(y);
    found.x = variable_of(x);
    found.cell_latitudes = variable_of(cell_latitudes);
    found.cell_longitudes = variable_of(cell_longitudes);
    return;
  }
  if (names_rotation && latitude->standard_name != "latitude") {
    throw InputError(
        "{}: '{}' has a rotated pole as its grid_mapping, and '{}' does not say if it is rotated; give it "
        "the standard_name latitude or grid_latitude",
        candidates.file.origin(), candidates.data.name, latitude->variable->name);
  }
  if (found.grid_mapping != nullptr &&
      found.grid_mapping->attributes.number("longitude_of_prime_meridian", 0) != 0) {
    throw InputError("{}: '{}' has a longitude_of_prime_meridian; count its longitudes from Greenwich",
                     candidates.file.origin(), found.grid_mapping->name);
  }
  found.latitude = latitude->variable;
  found.longitude = longitude->variable;
}

void find_levels(const Candidates& candidates, Coordinates& found) {
  const std::string level_type = lower(candidates.data.attributes.text("GRIB_typeOfLevel"));
  const bool is_off_levels = !level_type.empty() && !level_type.starts_with("isobaricin");
  const auto is_pressure = [&](const CfCandidate& one) {
    const bool has_name = is_among(one.name, kLevelNames) || one.standard_name == "air_pressure";
    const bool has_units =
        is_among(one.units, kPascals) || is_among(one.units, kHectopascals) || one.units == "kpa";
    const bool is_marked = has_units ? has_name || one.binding != Binding::kUnlisted
                                     : has_name && one.units.empty() && !is_off_levels;
    if (!is_marked || one.shared_dimensions > 1 || (is_off_levels && one.shared_dimensions == 0))
      return false;
    // Model levels, layers above the ground, and the constants of their formulas are in these units too.
    return !one.variable->attributes.texts.contains("formula_terms") &&
           !is_among(one.name, "p0 ptop p_top ap hyam hyai ps sp") &&
           !mentions(one.name + one.standard_name + one.long_name,
                     "model hybrid sigma reference ground surface_air");
  };
  found.level = variable_of(candidates.best(is_pressure, [&](const NetcdfVariable& variable) {
    return read_levels_hpa(candidates.file, variable);
  }));
  found.other_level = variable_of(candidates.best([&](const CfCandidate& one) {
    const bool is_height = (one.name == "height" || one.standard_name == "height") && one.units == "m";
    return element_count(one.variable->shape) == 1 && (is_off_levels ? one.name == level_type : is_height);
  }));
}

void find_members(const Candidates& candidates, Coordinates& found) {
  const CfCandidate* member = candidates.best([](const CfCandidate& one) {
    return one.shared_dimensions <= 1 &&
           (one.standard_name == "realization" || is_among(one.name, kMemberNames) ||
            one.variable->attributes.text("_CoordinateAxisType") == "Ensemble");
  });
  found.member = variable_of(member);
  for (const std::string& dimension : candidates.data.dimensions) {
    const auto has_it = [&](const NetcdfVariable* coordinate) {
      return coordinate != nullptr && std::ranges::contains(coordinate->dimensions, dimension);
    };
    // Generative models call their members samples, and data sets call their times so.
    const bool is_sample =
        dimension == "sample" && found.has_times() && !has_it(found.time) && !has_it(found.run);
    if (!has_it(found.member) && !is_sample && !is_among(lower(dimension), kMemberNames)) continue;
    if (!has_it(found.member)) found.member = nullptr;
    if (!has_it(found.time) || found.time->dimensions.size() > 1) found.member_dimension = dimension;
    return;
  }
}

}  // namespace

Coordinates find_coordinates(const NetcdfFile& file, const NetcdfVariable& data) {
  const Candidates candidates(file, data);
  Coordinates found;
  find_grid(candidates, found);
  find_time_roles(candidates, found);
  find_levels(candidates, found);
  find_members(candidates, found);
  found.expver = variable_of(candidates.best([](const CfCandidate& one) { return one.name == "expver"; }));
  return found;
}

bool is_auxiliary(const NetcdfFile& file, const NetcdfVariable& variable) {
  return variable.is_text() || variable.name.ends_with("_bnds") || variable.name.ends_with("_bounds") ||
         is_among(lower(variable.name), "lat lon latitude longitude") ||
         is_among(lower(variable.attributes.text("units")), "degrees_north degrees_east") ||
         std::ranges::any_of(file.variables(), [&](const NetcdfVariable& other) {
           return other.attributes.text("bounds") == variable.name;
         });
}

std::vector<double> read_levels_hpa(const NetcdfFile& file, const NetcdfVariable& variable) {
  std::vector<double> levels = file.read_coordinate(variable);
  const std::string units = lower(variable.attributes.text("units"));
  const bool in_pascals = units.empty()
                              ? lower(variable.name) == "isobaricinpa" ||
                                    std::ranges::any_of(levels, [](double level) { return level > 1100; })
                              : is_among(units, kPascals);
  const double unit_pa = in_pascals ? 1 : units == "kpa" ? 1000 : 100;
  for (double& level : levels) level = std::round(level * unit_pa) / 100;
  return levels;
}

}  // namespace dart
