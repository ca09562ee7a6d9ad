#include <map>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_grids.h"
#include "common/fields/field.h"
#include "common/fields/netcdf_maps.h"
#include "common/fields/netcdf_provenance.h"

namespace dart {
namespace {

/// Reads one variable's maps. Holds no open file, so that there can be thousands.
struct MapReader {
  FieldFile file;
  std::string variable;
  MapAxes axes;
  std::shared_ptr<const Cut> cut;

  [[nodiscard]] Array read(const Shape& start) const {
    const auto netcdf = open_netcdf(file.path, file.origin);
    return read_map(*netcdf, netcdf->variable(variable), axes, *cut, start);
  }
};

/// As much as its attributes say.
FieldSource source_of(const FieldFile& file, const NetcdfFile& netcdf, const NetcdfVariable& data) {
  const std::string_view suffix = ensemble_suffix(data);
  return {.file = file.file,
          .origin = file.origin,
          .variable = data.name + std::string(suffix),
          .standard_name = suffix.empty() ? data.attributes.text("standard_name") : "",
          .units = data.attributes.number("units", 0) == 1 ? "1" : data.attributes.text("units"),
          .comment = netcdf.attributes().text("comment"),
          .group = data.group,
          .level_type = data.attributes.text("GRIB_typeOfLevel")};
}

/// The coordinate of an axis of heights or layers. cfgrib names it for the type of level, and CDO gives a
/// standard name.
const NetcdfVariable* other_levels_along(const NetcdfFile& netcdf, const NetcdfVariable& data, size_t axis) {
  const NetcdfVariable* levels = netcdf.resolve(data.dimensions[axis], data);
  if (levels == nullptr || levels->shape != Shape{data.shape[axis]}) return nullptr;
  const bool is_height =
      levels->attributes.text("standard_name") == "height" && levels->attributes.text("units") == "m";
  return is_height || levels->name == data.attributes.text("GRIB_typeOfLevel") ? levels : nullptr;
}

/// A source for each level off the pressure levels, as GRIB has.
std::vector<std::shared_ptr<const FieldSource>> at_each_level(FieldSource source, const NetcdfFile& netcdf,
                                                              const NetcdfVariable* levels) {
  if (levels == nullptr) return {std::make_shared<const FieldSource>(std::move(source))};
  if (source.level_type.empty()) source.level_type = "heightAboveGround";
  std::vector<std::shared_ptr<const FieldSource>> sources;
  for (const double level : netcdf.read_coordinate(*levels)) {
    source.level = level;
    sources.push_back(std::make_shared<const FieldSource>(source));
  }
  return sources;
}

[[noreturn]] void refuse_grid(const FieldFile& file, const NetcdfVariable& data,
                              const Coordinates& coordinates, const FieldFilter& filter) {
  std::string found = fmt::format("its axes are {}", fmt::join(data.dimensions, ", "));
  if (coordinates.grid_mapping != nullptr) {
    found += fmt::format(", in the grid_mapping '{}' {}", coordinates.grid_mapping->name,
                         coordinates.grid_mapping->attributes.text("grid_mapping_name"));
  }
  throw InputError(
      "{}: '{}' has no latitude and longitude axes{} ({}); regrid it to a latitude-longitude grid",
      file.origin, data.name, filter.project ? ", nor x and y axes with a grid mapping" : "",
      excerpt(trim(found), 200));
}

}  // namespace

std::vector<Field> scan_netcdf(const FieldFile& file, const FieldFilter& filter) {
  const auto netcdf = open_netcdf(file.path, file.origin);
  std::map<std::array<const NetcdfVariable*, 3>, std::shared_ptr<const Cut>> cuts;
  std::vector<Field> fields;
  for (const NetcdfVariable& data : netcdf->variables()) {
    if (data.shape.size() < 2 || is_auxiliary(*netcdf, data)) continue;
    FieldSource source = source_of(file, *netcdf, data);
    if (!filter.variable(source)) continue;
    const Coordinates coordinates = find_coordinates(*netcdf, data);
    const bool is_projected = coordinates.is_projected() && filter.project;
    if (coordinates.latitude == nullptr && !is_projected) refuse_grid(file, data, coordinates, filter);
    const NetcdfVariable* rows = is_projected ? coordinates.y : coordinates.latitude;
    const NetcdfVariable* columns = is_projected ? coordinates.x : coordinates.longitude;
    auto& cut = cuts[{rows, columns, coordinates.grid_mapping}];
    if (!cut) {
      cut =
          is_projected
              ? filter.project(read_projected_grid(*netcdf, coordinates), file.origin)
              : std::make_shared<const Cut>(cut_out(
                    read_degrees(*netcdf, *rows), read_degrees(*netcdf, *columns), filter.box, file.origin));
    }
    const MapAxes axes = *MapAxes::of(data, coordinates);
    const MapLabels labels(*netcdf, data, coordinates, axes);
    const NetcdfVariable* other_levels = coordinates.other_level;
    std::optional<size_t> level_axis;
    for (const size_t axis : labels.unlabelled_axes()) {
      other_levels = other_levels_along(*netcdf, data, axis);
      if (other_levels == nullptr || level_axis) labels.refuse_unlabelled(axis);
      level_axis = axis;
    }

    source.cut = cut;
    source.statistic_origin = labels.statistic_origin();
    source.satellite_longitude = satellite_longitude_of(*netcdf, data, coordinates, file.file.filename());
    source.producer = producer_of(*netcdf, data);
    const auto sources = at_each_level(std::move(source), *netcdf, other_levels);
    const auto reader = std::make_shared<const MapReader>(file, data.path(), axes, cut);
    labels.each([&](const FieldKey& key, const Shape& start) {
      const auto& own = sources[level_axis ? start[*level_axis] : 0];
      if (filter.map(*own, key))
        fields.push_back({own, key, [reader, start] { return reader->read(start); }});
    });
  }
  return fields;
}

}  // namespace dart
