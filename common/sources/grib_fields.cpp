#include "common/sources/grib_fields.h"

#include <algorithm>
#include <map>

#include "common/core/error.h"
#include "common/sources/grib_keys.h"

namespace dart {
namespace {

constexpr long kMostPoints = 30'000'000;  // a global grid at 0.05 degrees has 26 million

struct GribGrid {
  FieldFile file;
  std::shared_ptr<const Cut> cut;
  size_t rows;
  size_t columns;
  bool by_column;
  bool alternates;  ///< every other line of the scan runs backwards

  [[nodiscard]] size_t point_at(size_t row, size_t column) const {
    const auto [line, place, length] =
        by_column ? std::array{column, row, rows} : std::array{row, column, columns};
    return line * length + (alternates && line % 2 == 1 ? length - 1 - place : place);
  }

  /// One of the fields in the message at `offset`.
  [[nodiscard]] Array read(size_t offset, size_t index) const {
    const MappedFile mapped(file.path);
    const GribMessage message =
        next_message(mapped.bytes(), std::min(offset, mapped.bytes().size()), file.origin);
    if (index >= message.fields.size()) throw InputError("{} changed while it was being read", file.origin);
    std::vector<size_t> wanted;
    wanted.reserve(cut->rows.size() * cut->columns.size());
    for (const size_t row : cut->rows) {
      for (const size_t column : cut->columns) wanted.push_back(point_at(row, column));
    }
    Array map(cut->grid.shape());
    std::ranges::transform(Grib(message.fields[index], file.origin).values_at(wanted, rows * columns),
                           map.values.begin(), [](double value) { return static_cast<float>(value); });
    return map;
  }
};

std::vector<double> even_axis(double first, double last, long count) {
  std::vector<double> axis(count, first);
  for (long node = 1; node < count; ++node)
    axis[node] += (last - first) * static_cast<double>(node) / static_cast<double>(count - 1);
  return axis;
}

/// The first and the last longitude, in the order of the scan.
std::pair<double, double> longitude_span(const Grib& field) {
  const double first = field.number("longitudeOfFirstGridPointInDegrees");
  const double last = field.number("longitudeOfLastGridPointInDegrees");
  const double eastwards = field.integer("iScansNegatively") == 0 ? 1 : -1;
  return {first, field.integer("Ni") > 1 && (last - first) * eastwards <= 0 ? last + 360 * eastwards : last};
}

ProjectedGrid projected_grid(const Grib& field, size_t rows, size_t columns) {
  ProjectedGrid grid{.rows = rows, .columns = columns};
  const double latitude = field.number("latitudeOfFirstGridPointInDegrees");
  if (field.text("gridType") == "rotated_ll") {
    const auto [first, last] = longitude_span(field);
    grid.grid_mapping = {
        {"grid_mapping_name", "rotated_latitude_longitude"},
        {"grid_north_pole_latitude", fmt::to_string(-field.number("latitudeOfSouthernPoleInDegrees"))},
        {"grid_north_pole_longitude",
         fmt::to_string(field.number("longitudeOfSouthernPoleInDegrees") - 180)}};
    grid.affine = {
        first, (last - first) / static_cast<double>(columns - 1),
        0,     latitude,
        0,     (field.number("latitudeOfLastGridPointInDegrees") - latitude) / static_cast<double>(rows - 1)};
    return grid;
  }
  const auto step = [&](std::initializer_list<const char*> keys) {
    const auto key = std::ranges::find_if(keys, [&](const char* name) { return field.has(name); });
    return field.number(key == keys.end() ? *keys.begin() : *key);
  };
  grid.crs = field.text("projString");
  grid.first_cell = {field.number("longitudeOfFirstGridPointInDegrees"), latitude};
  grid.affine[1] = step({"DxInMetres", "DiInMetres"}) * (field.integer("iScansNegatively") == 0 ? 1 : -1);
  grid.affine[5] = step({"DyInMetres", "DjInMetres"}) * (field.integer("jScansPositively") == 0 ? -1 : 1);
  return grid;
}

GribGrid grid_of(const Grib& field, const FieldFile& file, const FieldFilter& filter) {
  const std::string type = field.text("gridType");
  const bool is_projected =
      filter.project && (type == "lambert" || type == "polar_stereographic" || type == "mercator" ||
                         (type == "rotated_ll" && field.number("angleOfRotationInDegrees") == 0));
  if (type != "regular_ll" && !is_projected) {
    throw InputError(
        "{}: '{}' is on a {} grid; regrid it to a regular latitude-longitude one, as with cdo remapbil",
        file.origin, field.text("cfVarName"), type);
  }
  constexpr long kStaggered = 0x0F;  // the last four flags of code table 3.4
  if (const long mode = field.integer("scanningMode"); (mode & kStaggered) != 0) {
    throw InputError("{}: '{}' has the scanningMode {}, of a staggered grid; regrid it, as with cdo remapbil",
                     file.origin, field.text("cfVarName"), mode);
  }
  const long columns = field.integer("Ni");
  const long rows = field.integer("Nj");
  if (columns < 1 || rows < 1 || columns > kMostPoints / rows) {
    throw InputError("{}: a grid of {} x {} is empty or over the limit of {} points", file.origin, rows,
                     columns, kMostPoints);
  }
  const auto cut = [&] {
    if (is_projected) return filter.project(projected_grid(field, rows, columns), file.origin);
    const auto [first, last] = longitude_span(field);
    const auto latitudes = even_axis(field.number("latitudeOfFirstGridPointInDegrees"),
                                     field.number("latitudeOfLastGridPointInDegrees"), rows);
    if (rows > 1 && (latitudes.back() > latitudes.front()) != (field.integer("jScansPositively") != 0)) {
      throw InputError(
          "{}: '{}' goes from latitude {:g} to {:g}, against its jScansPositively; correct one of them",
          file.origin, field.text("cfVarName"), latitudes.front(), latitudes.back());
    }
    return std::make_shared<const Cut>(
        cut_out(latitudes, even_axis(first, last, columns), filter.box, file.origin));
  };
  return {file,
          cut(),
          static_cast<size_t>(rows),
          static_cast<size_t>(columns),
          field.integer("jPointsAreConsecutive") != 0,
          field.text("alternativeRowScanning") == "1"};
}

}  // namespace

std::vector<Field> scan_grib(const FieldFile& file, const FieldFilter& filter) {
  std::map<std::string, std::shared_ptr<const GribGrid>> grids;
  std::map<std::string, std::shared_ptr<const FieldSource>> sources;
  std::vector<Field> fields;
  const auto add = [&](const Grib& field, size_t offset, size_t index) {
    FieldSource source = outline_of(field, file);
    if (!filter.variable(source)) return;
    const std::string grid_hash = field.text("md5GridSection");
    auto& grid = grids[grid_hash];
    if (!grid) grid = std::make_shared<const GribGrid>(grid_of(field, file, filter));
    source.cut = grid->cut;
    const FieldKey key = key_of(field, source);
    auto& shared =
        sources[fmt::format("{} {} {} {} {} {} {}", grid_hash, source.variable, source.units,
                            source.level_type, source.level, source.statistic_origin, source.producer)];
    if (!shared) shared = std::make_shared<const FieldSource>(std::move(source));
    if (filter.map(*shared, key))
      fields.push_back({shared, key, [grid, offset, index] { return grid->read(offset, index); }});
  };
  const MappedFile mapped(file.path);
  for (GribMessage message = next_message(mapped.bytes(), 0, file.origin); !message.fields.empty();
       message = next_message(mapped.bytes(), message.end, file.origin)) {
    for (size_t index = 0; index < message.fields.size(); ++index)
      add(Grib(message.fields[index], file.origin), message.offset, index);
  }
  return fields;
}

}  // namespace dart
