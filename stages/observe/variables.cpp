#include "stages/observe/variables.h"

#include <algorithm>

#include "common/core/text.h"
#include "common/fields/observed_fields.h"
#include "common/rasters/geotiff_fields.h"

namespace dart {
namespace {

// Lower-case names of variables, and CF's standard names.
constexpr std::string_view kRainNames =
    "rain rainfall precipitation precipitationcal precip prcp pr prec pcp ppt rr tp apcp qpe preciprate "
    "prate "
    "rainrate rain_rate hourlypreciprate precipitation_amount precipitation_flux rainfall_amount "
    "rainfall_rate "
    "lwe_precipitation_rate lwe_thickness_of_precipitation_amount thickness_of_rainfall_amount";
constexpr std::string_view kTbbNames =
    "tbb tb bt irwin_cdr brightness_temperature toa_brightness_temperature";

/// 3 for the quantity's own name, 2 for a usual one, 1 for a standard name, and otherwise 0.
int likelihood(const FieldSource& source, const std::string& quantity) {
  const auto is_usual = [&](const std::string& name) {
    return ((quantity.empty() || quantity == "rain") &&
            std::ranges::contains(split(kRainNames, " "), name)) ||
           ((quantity.empty() || quantity == "tbb") && std::ranges::contains(split(kTbbNames, " "), name));
  };
  const std::string name = lower(source.variable);
  if (name == quantity) return 3;
  if (is_usual(name)) return 2;
  return is_usual(source.standard_name) ? 1 : 0;
}

/// CHIRPS's GeoTIFFs hold totals in mm, and say so only on its web page.
bool is_chirps(const FieldSource& source) {
  return source.variable == kOnlyBand && lower(source.file.filename().string()).contains("chirp");
}

}  // namespace

FileMaps find_maps(const RasterReader& reader, const fs::path& file, const std::string& variable,
                   const std::string& quantity) {
  FileMaps maps;
  std::map<int, std::set<std::string>> likely;
  const auto rank = [&](const FieldSource& source) {
    if (source.variable == kOnlyBand) return 1;
    if (variable.empty()) return likelihood(source, quantity);
    const std::string path = source.group + source.variable;
    return variable == path || variable == "/" + path ? 2 : static_cast<int>(variable == source.variable);
  };
  maps.fields = reader.scan(file, [&](const FieldSource& source) {
    const int found = rank(source);
    (found > 0 ? likely[found] : maps.others).insert(source.group + source.variable);
    return found > 0;
  });
  if (likely.empty()) return maps;
  const auto& [best, names] = *likely.rbegin();
  if (names.size() > 1) {
    throw InputError("{} has several variables that may be meant ({}); name one in observations.variable",
                     file, excerpt(fmt::format("{}", fmt::join(names, ", ")), 300));
  }
  std::erase_if(maps.fields, [&](const Field& field) { return rank(*field.source) != best; });
  refuse_members_and_levels(maps.fields);
  for (Field& field : maps.fields) {
    if (field.key.time) continue;
    const std::string& origin = field.source->origin;
    // The origin of a zip's member starts with its own name.
    const auto named = time_in_name(origin == file.string() ? file.filename().string()
                                                            : origin.substr(0, origin.find(" in ")));
    if (!named) {
      throw InputError(
          "{} has no time coordinate; add one, put the time in its name, like 20180909 or 20180909_1200, or "
          "leave it out of observations.path",
          origin);
    }
    field.key.time = named->time;
    maps.is_dated_by_day = !named->has_clock;
    if (is_chirps(*field.source) && maps.is_dated_by_day)
      field.key.period = {named->time, named->time + std::chrono::days{1}};
  }
  return maps;
}

std::string units_of(const FieldSource& source, const QuantitySettings& stated) {
  if (!source.units.empty()) return source.units;
  if (is_chirps(source) && plain_units(stated.units) != "mm/day") return "mm";
  return stated.units.empty() && stated.name == "tbb" ? "K" : stated.units;
}

}  // namespace dart
