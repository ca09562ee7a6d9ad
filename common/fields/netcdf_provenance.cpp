#include "common/fields/netcdf_provenance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <regex>

#include "common/core/json.h"
#include "common/core/text.h"
#include "common/fields/cf_candidates.h"
#include "common/fields/cf_grids.h"

namespace dart {
namespace {

constexpr double kHimawariLongitude = 140.7;
constexpr double kMostDrift = 5;  // degrees
constexpr std::string_view kLongitudeNames =
    "satellite_longitude nominal_satellite_subpoint_lon sub_satellite_longitude subsatellite_longitude "
    "sub_longitude sub_lon satellite_nominal_longitude satellite_actual_longitude projection_longitude";

std::optional<double> as_longitude(std::optional<double> degrees) {
  if (!degrees || std::isnan(*degrees) || std::abs(*degrees) > 360) return std::nullopt;
  return std::round(std::remainder(*degrees, 360) * 1e4) / 1e4;  // without float32's noise
}

std::optional<double> longitude_in(const Attributes& attributes, std::string_view names) {
  for (const auto& [name, values] : attributes.numbers) {
    if (is_among(name, names) && as_longitude(values.front())) return as_longitude(values.front());
  }
  for (const auto& [name, text] : attributes.texts) {
    if (is_among(name, names) && as_longitude(parse_number(text))) return as_longitude(parse_number(text));
  }
  return std::nullopt;
}

std::optional<double> longitude_of_projection(const Attributes& mapping) {
  if (mapping.text("grid_mapping_name") == "geostationary")
    return longitude_in(mapping, "longitude_of_projection_origin longitude_of_central_meridian");
  const std::string crs = lower(crs_in(mapping));
  if (!mentions(crs, "proj=geos geostationary")) return std::nullopt;
  static const std::regex kOrigin(R"((?:lon_0=|central_meridian",|natural origin",) {0,4}([-+.\d]{1,24}))");
  std::smatch match;
  return std::regex_search(crs, match, kOrigin) ? as_longitude(parse_number(match.str(1))) : std::nullopt;
}

/// satpy writes them as JSON.
std::optional<double> longitude_in_orbital_parameters(const Attributes& attributes) {
  if (!attributes.texts.contains("orbital_parameters")) return std::nullopt;
  const Json orbit = Json::parse(attributes.text("orbital_parameters"), nullptr, false);
  for (const char* name :
       {"satellite_nominal_longitude", "satellite_actual_longitude", "projection_longitude"}) {
    if (orbit.contains(name) && orbit[name].is_number()) return as_longitude(orbit[name].get<double>());
  }
  return std::nullopt;
}

/// As its only satellite. JMA's hisd2netcdf gives it as the source.
bool names_himawari(const Attributes& attributes) {
  static const std::regex kName("himawari[- ]?0?[89]( satellite observation)?", std::regex::icase);
  return std::ranges::any_of(std::array{"platform", "platform_name", "source"}, [&](const char* name) {
    return std::regex_match(attributes.text(name), kName);
  });
}

}  // namespace

std::optional<double> satellite_longitude_of(const NetcdfFile& file, const NetcdfVariable& data,
                                             const Coordinates& coordinates, const std::string& file_name) {
  // Where it is comes before where its projection is centred: GOES-East is at 75.2°W, and its grid at 75°W.
  for (const NetcdfVariable& variable : file.variables()) {
    if (variable.shape.size() > 1 && element_count(variable.shape) != 1) continue;
    if (!is_among(variable.name, kLongitudeNames)) continue;
    // Files that were joined along time have a position for each scene.
    const double sign = lower(variable.attributes.text("units")).ends_with("west") ? -1 : 1;
    std::vector<double> longitudes;
    for (const double value : file.read_coordinate(variable)) {
      if (const auto longitude = as_longitude(sign * value)) longitudes.push_back(*longitude);
    }
    if (longitudes.empty()) continue;
    const bool stays = std::ranges::all_of(longitudes, [&](double longitude) {
      return std::abs(std::remainder(longitude - longitudes.front(), 360)) <= kMostDrift;
    });
    return stays ? std::optional(longitudes.front()) : std::nullopt;
  }
  for (const Attributes* attributes : {&data.attributes, &file.attributes()}) {
    if (const auto longitude = longitude_in(*attributes, kLongitudeNames)) return longitude;
    if (const auto longitude = longitude_in_orbital_parameters(*attributes)) return longitude;
  }
  if (coordinates.grid_mapping != nullptr) {
    if (const auto longitude = longitude_of_projection(coordinates.grid_mapping->attributes))
      return longitude;
  }
  const bool is_himawari = names_himawari(data.attributes) || names_himawari(file.attributes()) ||
                           file_name.starts_with("NC_H08_") || file_name.starts_with("NC_H09_");
  return is_himawari ? std::optional(kHimawariLongitude) : std::nullopt;
}

std::string producer_of(const NetcdfFile& file, const NetcdfVariable& data) {
  constexpr size_t kLongest = 120;
  for (const char* name : {"institution", "GRIB_centreDescription"}) {
    for (const Attributes* attributes : {&data.attributes, &file.attributes()}) {
      if (const std::string text = attributes->text(name); !text.empty()) return excerpt(text, kLongest);
    }
  }
  // Our own months of predictors have an expver too, whatever their source.
  const bool has_expver =
      file.resolve("expver", data) != nullptr && !file.attributes().numbers.contains("format_version");
  if (has_expver || file.attributes().text("history").contains("grib_to_netcdf")) return "ECMWF";
  return excerpt(file.attributes().text("source"), kLongest);
}

}  // namespace dart
