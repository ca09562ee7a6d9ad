#include "stages/himawari/gridded_imagery.h"

#include <algorithm>
#include <regex>

#include "common/core/text.h"
#include "common/fields/observed_fields.h"
#include "common/fields/resampling.h"
#include "common/fields/valid_values.h"

namespace dart {
namespace {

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

bool is_named(const FieldSource& source, std::string_view name) {
  if (name.starts_with('/')) name.remove_prefix(1);
  return name == source.variable || name == source.group + source.variable;
}

/// The bounds of a scan, or of a composite of three hours, are no such sign.
bool is_no_single_image(const FieldKey& key) {
  return spans_days(key) ||
         (key.statistic != Statistic::kNone && (!key.period || key.period->length() > std::chrono::hours{1}));
}

Time slot_in_name(const fs::path& file) {
  if (const auto named = time_in_name(file.filename()); named && named->has_clock) return named->time;
  throw InputError("{} has no time coordinate; add one, or put the time in its name, like 20230807_1200",
                   file);
}

}  // namespace

std::vector<Field> scan_gridded_imagery(const fs::path& file, const HimawariSettings& settings,
                                        const Box& box) {
  const auto is_image = [&](const FieldSource& source) {
    if (settings.variable.empty() ? !holds_band(source, settings.band) : !is_named(source, settings.variable))
      return false;
    const std::string units = lower(trim(source.units));
    if (!units.empty() && units != "k" && units != "degk" && !units.contains("kelvin")) {
      throw InputError("{}: '{}' is in '{}'; brightness temperature must be in K", file, source.variable,
                       excerpt(source.units));
    }
    return true;
  };
  std::vector<Field> fields =
      scan_netcdf(FieldFile::at(file), {box, is_image, [](const auto&, const auto&) { return true; }});
  refuse_members_and_levels(fields);
  for (Field& field : fields) {
    if (is_no_single_image(field.key)) {
      throw InputError("{}: '{}' is {}, not an image of one time; give single images", file,
                       field.source->variable, describe_statistic(*field.source, field.key));
    }
    if (!field.key.time) field.key.time = slot_in_name(file);
  }
  return fields;
}

Array sample_gridded_imagery(const Field& field, const Grid& grid) {
  const Cut& cut = *field.source->cut;
  const auto reaches = [](const std::vector<double>& from, const std::vector<double>& to) {
    return !std::ranges::contains(nearest_nodes(from, {to.front(), to.back()}), std::optional<size_t>());
  };
  if (!reaches(cut.grid.latitudes, grid.latitudes) || !reaches(cut.grid.longitudes, grid.longitudes)) {
    throw InputError(
        "the region ({}) reaches outside {}, which covers {}; change the region, or lower region.margin if "
        "it comes from a vector file",
        grid.bounds().describe(), field.source->origin, cut.source_bounds.describe());
  }
  Array kelvin = nearest_cells(field.read(), cut.grid, grid);
  keep_valid(kelvin.values, Target{}, *field.source);
  return kelvin;
}

}  // namespace dart
