#include <algorithm>
#include <cmath>
#include <map>

#include "common/core/error.h"
#include "common/fields/cf_coordinates.h"
#include "common/fields/field.h"

namespace dart {
namespace {

constexpr double kMostMaps = 1e8;

/// A coordinate's values, looked up by an index into the data variable.
template <class T>
class Labels {
 public:
  template <class Read>
  Labels(const NetcdfVariable* coordinate, const NetcdfVariable& data, Read read)
      : strides_(data.shape.size(), 0) {
    if (coordinate == nullptr) return;
    values_ = read(*coordinate);
    size_t stride = 1;
    for (size_t axis = coordinate->shape.size(); axis-- > 0;) {
      const auto shared = std::ranges::find(data.dimensions, coordinate->dimensions[axis]);
      if (shared == data.dimensions.end()) continue;
      strides_[shared - data.dimensions.begin()] = stride;
      stride *= coordinate->shape[axis];
    }
  }

  [[nodiscard]] bool varies_along(size_t axis) const { return strides_[axis] != 0; }

  [[nodiscard]] T at(const Shape& index, T otherwise) const {
    const size_t flat = std::inner_product(index.begin(), index.end(), strides_.begin(), size_t{0});
    return flat < values_.size() ? values_[flat] : otherwise;
  }

 private:
  Shape strides_;
  std::vector<T> values_;
};

/// Reads one variable's maps. Holds no open file, so that there can be thousands.
struct MapReader {
  FieldFile file;
  std::string variable;
  size_t row_axis;
  size_t column_axis;
  std::shared_ptr<const Cut> cut;

  [[nodiscard]] Array read(Shape start) const {
    const auto netcdf = open_netcdf(file.path, file.origin);
    Shape count(start.size(), 1);
    return read_cut(*cut, column_axis < row_axis, [&](size_t top, size_t left, size_t height, size_t width) {
      std::tie(start[row_axis], start[column_axis]) = std::pair(top, left);
      std::tie(count[row_axis], count[column_axis]) = std::pair(height, width);
      return netcdf->read<float>(netcdf->variable(variable), start, count);
    });
  }
};

void list_maps(const NetcdfFile& netcdf, const NetcdfVariable& data, const Coordinates& coordinates,
               const std::shared_ptr<const FieldSource>& source,
               const std::shared_ptr<const MapReader>& reader, const FieldFilter& filter,
               std::vector<Field>& fields) {
  const auto as_times = [&](const NetcdfVariable& variable) { return read_times(netcdf, variable); };
  const auto as_levels = [&](const NetcdfVariable& variable) { return read_levels_hpa(netcdf, variable); };
  const auto as_numbers = [&](const NetcdfVariable& variable) { return netcdf.read_coordinate(variable); };
  const Labels<std::optional<Time>> times(coordinates.time, data, as_times);
  const Labels<std::optional<Time>> runs(coordinates.run, data, as_times);
  const Labels<std::optional<Period>> periods(
      coordinates.time, data, [&](const NetcdfVariable& variable) { return read_periods(netcdf, variable); });
  const Labels<double> levels(coordinates.level, data, as_levels);
  const Labels<double> members(coordinates.member, data, as_numbers);
  const Labels<double> versions(coordinates.expver, data, as_numbers);

  Shape extents = data.shape;
  extents[reader->row_axis] = extents[reader->column_axis] = 1;
  double maps = 1;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    maps *= static_cast<double>(extents[axis]);
    if (extents[axis] > 1 && !times.varies_along(axis) && !levels.varies_along(axis) &&
        !members.varies_along(axis) && !versions.varies_along(axis)) {
      throw InputError(
          "{}: '{}' varies along '{}', which has no coordinate of time, pressure or member; select one "
          "value of it or give it units",
          source->origin, data.name, data.dimensions[axis]);
    }
  }
  if (maps > kMostMaps) {
    throw InputError("{}: '{}' has {:.0f} maps, over the limit of {:.0f}", source->origin, data.name, maps,
                     kMostMaps);
  }

  Shape index(extents.size());
  for (size_t flat = 0; flat < element_count(extents); ++flat) {
    for (size_t axis = extents.size(), rest = flat; axis-- > 0; rest /= extents[axis])
      index[axis] = rest % extents[axis];
    FieldKey key{.level_hpa = levels.at(index, 0),
                 .time = times.at(index, std::nullopt),
                 .run = runs.at(index, std::nullopt),
                 .member = std::nullopt,
                 .preliminary = versions.at(index, 1) == 5,
                 .period = periods.at(index, std::nullopt)};
    if (const double member = members.at(index, -1); member >= 0 && member < 1e6)
      key.member = static_cast<int>(member);
    if (std::isnan(key.level_hpa) || (coordinates.time != nullptr && !key.time)) continue;
    if (filter.map(*source, key))
      fields.push_back({source, key, [reader, index] { return reader->read(index); }});
  }
}

}  // namespace

std::vector<Field> scan_netcdf(const FieldFile& file, const FieldFilter& filter) {
  const auto netcdf = open_netcdf(file.path, file.origin);
  std::map<std::array<const NetcdfVariable*, 3>, std::shared_ptr<const Cut>> cuts;
  std::vector<Field> fields;
  for (const NetcdfVariable& data : netcdf->variables()) {
    if (data.shape.size() < 2 || is_auxiliary(*netcdf, data)) continue;
    FieldSource source{file.file,
                       file.origin,
                       data.name,
                       data.attributes.text("standard_name"),
                       data.attributes.text("units"),
                       netcdf->attributes().text("comment"),
                       nullptr,
                       data.group};
    if (!filter.variable(source)) continue;
    const Coordinates coordinates = find_coordinates(*netcdf, data);
    const bool is_projected = coordinates.grid_mapping != nullptr && filter.project;
    if (coordinates.latitude == nullptr && !is_projected) {
      throw InputError(
          "{}: '{}' has no latitude and longitude axes{}; regrid it to a latitude-longitude grid",
          file.origin, data.name, filter.project ? ", nor x and y axes with a grid mapping" : "");
    }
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
    source.cut = cut;
    const auto axis_of = [&](const NetcdfVariable* coordinate) {
      return static_cast<size_t>(std::ranges::find(data.dimensions, coordinate->dimensions[0]) -
                                 data.dimensions.begin());
    };
    const MapReader reader{file, data.path(), axis_of(rows), axis_of(columns), cut};
    list_maps(*netcdf, data, coordinates, std::make_shared<const FieldSource>(std::move(source)),
              std::make_shared<const MapReader>(reader), filter, fields);
  }
  return fields;
}

}  // namespace dart
