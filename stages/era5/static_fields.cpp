#include "stages/era5/static_fields.h"

#include <algorithm>

#include "common/core/text.h"
#include "common/fields/resampling.h"
#include "common/fields/valid_values.h"
#include "common/sources/field_files.h"
#include "common/sources/static_names.h"
#include "common/sources/units.h"

namespace dart {
namespace {

bool holds(const FieldSource& source, const std::string& name) {
  const FieldSource named{.variable = static_name_of(source), .standard_name = source.standard_name};
  if (lower(named.variable) == name) return true;
  if (!is_invariant(name)) return false;
  const std::string wanted = term_of_predictor(name).quantity;
  const std::string held = quantity_of(named);
  // ECMWF files the orography under the first model level too.
  const bool on_ground =
      source.level_type.empty() || source.level_type == "surface" || source.level_type == "hybrid";
  return held == wanted || (wanted == "orography" && on_ground && (held == "z" || held == "hgt"));
}

Array read_map(const Field& field, const std::string& name) {
  Array map = field.read();
  drop_fill_values(map.values);
  if (!is_invariant(name)) return map;
  const Term term = term_of_predictor(name);
  FieldSource source = *field.source;
  if (term.quantity == "orography" && !source.units.empty() &&
      convert_units(source.units, "m**2 s**-2", map.values)) {
    for (float& value : map.values) value = static_cast<float>(value / kGravity);
    source.units = "m";
  }
  if (term.quantity == "lsm" && source.units != "%" && source.units != "percent") source.units.clear();
  settle_units(term, source, map.values);
  return map;
}

bool differ(const Array& first, const Array& second) {
  float size = 0;
  for (const float value : first.values) size = std::fmax(size, std::abs(value));
  return largest_difference(first.values, second.values) > 2e-3 * size;  // more than packing leaves
}

/// xarray gives a dataset's single level to every variable in it, the land mask too.
bool is_off_levels(const FieldSource& source, const FieldKey& key) {
  const std::string quantity = quantity_of(source);
  return key.level_hpa == 0 || quantity == "orography" || quantity == "lsm";
}

}  // namespace

void StaticMaps::add(const std::vector<fs::path>& files, const std::vector<std::string>& names,
                     const Box& box) {
  if (names.empty()) return;
  const FieldFilter filter{box,
                           [&](const FieldSource& source) {
                             return std::ranges::any_of(
                                 names, [&](const std::string& name) { return holds(source, name); });
                           },
                           is_off_levels};
  for (const fs::path& file : files) {
    const std::vector<Field> fields = scan_fields(file, filter, fs::temp_directory_path());
    for (const std::string& name : names) {
      std::map<std::string, std::vector<Field>> by_variable;
      for (const Field& field : fields) {
        if (holds(*field.source, name) && (is_invariant(name) || !field.key.time))
          by_variable[field.source->origin + field.source->variable].push_back(field);
      }
      for (const auto& [variable, maps] : by_variable) add(name, maps);
    }
  }
}

void StaticMaps::add(const std::string& name, const std::vector<Field>& fields) {
  const Field& field = fields.front();
  // Geopotential whose level was dropped is no orography.
  if (fields.size() > 1 && differ(field.read(), fields.back().read())) return;
  Map map{field.source, read_map(field, name)};
  std::vector<Map>& known = maps_[name];
  for (const Map& other : known) {
    if (other.source->cut->grid != map.source->cut->grid || element_count(map.values.shape) == 1) continue;
    if (!differ(other.values, map.values)) return;
    throw InputError("{} and {} disagree about {}; keep one of them", other.source->origin,
                     map.source->origin, name);
  }
  files_.insert(map.source->file);
  known.push_back(std::move(map));
  std::ranges::stable_sort(known, {}, [](const Map& one) { return cell_area(one.source->cut->grid); });
}

std::vector<Predictor> StaticMaps::on_grid(const Grid& grid) const {
  std::vector<Predictor> predictors;
  for (const auto& [name, maps] : maps_) {
    Array merged(grid.shape());
    for (const auto& [source, values] : maps) {
      const Grid& own = source->cut->grid;
      const Array part =
          is_clearly_finer(own, grid) ? area_means(values, own, grid, 0) : interpolated(values, own, grid);
      for (size_t node = 0; node < part.values.size(); ++node) {
        if (std::isnan(merged.values[node])) merged.values[node] = part.values[node];
      }
    }
    const FieldSource& finest = *maps.front().source;
    if (is_all_missing(merged.values)) {
      throw InputError("{} has no value of {} in {}; it covers {}", finest.origin, name,
                       grid.bounds().describe(), finest.cut->source_bounds.describe());
    }
    const std::string units = is_invariant(name)
                                  ? std::string(find_quantity(term_of_predictor(name).quantity)->units)
                                  : finest.units;
    predictors.push_back({name, units, name, std::move(merged), true});
  }
  return predictors;
}

}  // namespace dart
