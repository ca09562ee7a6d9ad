#include "common/fields/cf_grids.h"

#include <netcdf.h>

#include <cmath>
#include <numbers>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_candidates.h"

namespace dart {
namespace {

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

std::vector<double> read_degrees(const NetcdfFile& file, const NetcdfVariable& variable) {
  std::vector<double> degrees = file.read_coordinate(variable);
  if (variable.type == NC_FLOAT) {
    for (double& value : degrees)
      value = parse_number(fmt::to_string(static_cast<float>(value))).value_or(value);
  }
  const std::string units = lower(variable.attributes.text("units"));
  const double unit = units.starts_with("rad")          ? 180 / std::numbers::pi
                      : mentions(units, "_west _south") ? -1
                                                        : 1;
  for (double& value : degrees) value *= unit;
  return degrees;
}

std::string crs_in(const Attributes& mapping) {
  for (const char* attribute :
       {"crs_wkt", "spatial_ref", "proj4", "proj4_params", "proj4text", "epsg_code"}) {
    if (std::string crs = mapping.text(attribute); !crs.empty()) return crs;
  }
  return "";
}

ProjectedGrid read_projected_grid(const NetcdfFile& file, const Coordinates& coordinates) {
  const Attributes& mapping = coordinates.grid_mapping->attributes;
  if (const std::string units = coordinates.y->attributes.text("units");
      !units.starts_with("deg") && units != coordinates.x->attributes.text("units")) {
    throw InputError("{}: '{}' and '{}' have different units; give both the same", file.origin(),
                     coordinates.x->name, coordinates.y->name);
  }
  const auto [x, x_step] = read_even_axis(file, *coordinates.x);
  const auto [y, y_step] = read_even_axis(file, *coordinates.y);
  ProjectedGrid grid{.crs = crs_in(mapping),
                     .grid_mapping = mapping.texts,
                     .units = coordinates.x->attributes.text("units"),
                     .rows = coordinates.y->shape[0],
                     .columns = coordinates.x->shape[0],
                     .affine = {x, x_step, 0, y, 0, y_step}};
  for (const auto& [name, values] : mapping.numbers)
    grid.grid_mapping[name] =
        values.size() == 1 ? fmt::to_string(values[0]) : fmt::format("{{{}}}", fmt::join(values, ","));
  return grid;
}

}  // namespace dart
