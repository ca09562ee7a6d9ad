#include "stages/himawari/gridded_imagery.h"

#include <algorithm>
#include <regex>

#include "common/core/text.h"

namespace dart {
namespace {

// hisd2netcdf writes -1e10 where the radiance is not positive, and does not declare it as fill.
constexpr float kColdestK = 100;
constexpr float kWarmestK = 450;

bool holds_band(const FieldSource& source, int band) {
  const std::string name = lower(source.variable);
  if (name.starts_with("tbb_")) return name == fmt::format("tbb_{:02}", band);
  if (name.starts_with("irwvp")) return name == "irwvp" && band >= 8 && band <= 10;
  if (name.starts_with("irwin")) return name == "irwin_cdr" && (band == 13 || band == 14);
  if (name != "tbb" && name != "tb" && name != fmt::format("b{:02}", band)) return false;
  static const std::regex kBand(R"(_B(\d\d)[_.])");
  const std::string file = source.file.filename();
  std::smatch named;
  return !std::regex_search(file, named, kBand) || std::stoi(named[1]) == band;
}

Time time_in_name(const fs::path& file) {
  static const std::regex kStamp(R"((\d{8})[_T-]?(\d{4}))");
  const std::string name = file.filename();
  if (std::smatch match; std::regex_search(name, match, kStamp)) {
    if (const auto parsed = try_parse_time(match.str(1) + "_" + match.str(2))) return parsed->time;
  }
  throw InputError("{} has no time coordinate; add one, or put the time in its name, like 20230807_1200",
                   file);
}

std::vector<size_t> nearest_nodes(const std::vector<double>& from, const std::vector<double>& to) {
  std::vector<size_t> nodes;
  for (const double position : to) {
    if (const auto node = nearest_node(from, position)) nodes.push_back(*node);
  }
  return nodes;
}

}  // namespace

std::vector<Field> scan_gridded_imagery(const fs::path& file, const HimawariSettings& settings,
                                        const Box& box) {
  const auto is_image = [&](const FieldSource& source) {
    if (settings.variable.empty() ? !holds_band(source, settings.band) : source.variable != settings.variable)
      return false;
    const std::string units = lower(trim(source.units));
    if (!units.empty() && units != "k" && units != "degk" && units.find("kelvin") == std::string::npos) {
      throw InputError("{}: '{}' is in '{}'; brightness temperature must be in K", file, source.variable,
                       excerpt(source.units));
    }
    return true;
  };
  std::vector<Field> fields =
      scan_netcdf(FieldFile::at(file), {box, is_image, [](const auto&, const auto&) { return true; }});
  for (Field& field : fields) {
    if (!field.key.time) field.key.time = time_in_name(file);
  }
  return fields;
}

Array sample_gridded_imagery(const Field& field, const Grid& grid) {
  const Cut& cut = *field.source->cut;
  const auto rows = nearest_nodes(cut.grid.latitudes, grid.latitudes);
  const auto columns = nearest_nodes(cut.grid.longitudes, grid.longitudes);
  if (Shape{rows.size(), columns.size()} != grid.shape()) {
    throw InputError("the region ({}) reaches outside {}, which covers {}; change the region",
                     grid.bounds().describe(), field.source->origin, cut.source_bounds.describe());
  }
  const Array map = field.read();
  Array kelvin(grid.shape());
  size_t sound = 0;
  size_t unsound = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto from = map.plane(rows[row]);
    const auto to = kelvin.plane(row);
    for (size_t column = 0; column < columns.size(); ++column) {
      const float value = from[columns[column]];
      const bool physical = value >= kColdestK && value <= kWarmestK;
      to[column] = physical ? value : kMissing;
      sound += physical ? 1 : 0;
      // 0, -1 and large negative numbers are fill, declared or not.
      unsound += !physical && value > -200 && value != -1 && value != 0 ? 1 : 0;
    }
  }
  if (unsound > sound) {
    throw InputError("{}: most of '{}' lies outside {} to {} K, so it is not in kelvin; convert it",
                     field.source->origin, field.source->variable, kColdestK, kWarmestK);
  }
  return kelvin;
}

}  // namespace dart
