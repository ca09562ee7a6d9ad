#include "stages/verify/common_grid.h"

#include <cmath>
#include <ranges>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_candidates.h"
#include "common/fields/cf_grids.h"

namespace dart {
namespace {

bool are_close(const std::vector<double>& one, const std::vector<double>& other, double tolerance) {
  return std::ranges::equal(one, other, [=](double a, double b) { return std::abs(a - b) <= tolerance; });
}

/// Every cell of a map of this shape, in order.
Cut whole_cut(const Shape& shape) {
  Cut cut{.rows = std::vector<size_t>(shape[0]), .columns = std::vector<size_t>(shape[1])};
  std::ranges::iota(cut.rows, 0);
  std::ranges::iota(cut.columns, 0);
  cut.grid = {{cut.rows.begin(), cut.rows.end()}, {cut.columns.begin(), cut.columns.end()}};
  return cut;
}

void align_by_degrees(ScoredFile& forecast, ScoredFile& observed) {
  const std::vector<double> longitudes = read_degrees(*observed.netcdf, *observed.coordinates.longitude);
  const double middle = longitudes[longitudes.size() / 2];
  for (ScoredFile* file : {&forecast, &observed}) {
    file->cut = cut_out(read_degrees(*file->netcdf, *file->coordinates.latitude),
                        read_degrees(*file->netcdf, *file->coordinates.longitude),
                        {90, -90, middle - 180, middle + 180}, file->path);
    // A cut ends at a gap. A global grid may repeat its first column at its end.
    if (file->cut.rows.size() < file->map_shape()[0] || file->cut.columns.size() + 1 < file->map_shape()[1]) {
      throw InputError("{}: its latitudes or longitudes repeat or have a gap; put it on an even grid",
                       file->path);
    }
  }
  const Grid& one = forecast.cut.grid;
  const Grid& other = observed.cut.grid;
  const double tolerance = std::max(kSamePlace, 0.02 * other.step());
  if (!are_close(one.latitudes, other.latitudes, tolerance) ||
      !are_close(one.longitudes, other.longitudes, tolerance)) {
    throw InputError("{} ({} on {}) and {} ({} on {}) are on different grids; regrid one", forecast.path,
                     one.shape(), one.bounds().describe(), observed.path, other.shape(),
                     other.bounds().describe());
  }
}

/// The latitudes or longitudes of a file's cells, at a few rows and columns of its cut. Empty if it has none.
std::vector<double> sampled_degrees(const ScoredFile& file, bool is_latitude) {
  const Coordinates& found = file.coordinates;
  const NetcdfVariable* axis = is_latitude ? found.latitude : found.longitude;
  const NetcdfVariable* cells = is_latitude ? found.cell_latitudes : found.cell_longitudes;
  const NetcdfVariable* coordinate = axis != nullptr ? axis : cells;
  if (coordinate == nullptr) return {};
  const Labels<double> degrees(*coordinate, *file.data, file.netcdf->read_coordinate(*coordinate));
  constexpr size_t kIntervals = 8;
  std::vector<double> samples;
  Shape index(file.shape().size());
  for (size_t down = 0; down <= kIntervals; ++down) {
    for (size_t across = 0; across <= kIntervals; ++across) {
      index[file.axes.row] = file.cut.rows[down * (file.cut.rows.size() - 1) / kIntervals];
      index[file.axes.column] = file.cut.columns[across * (file.cut.columns.size() - 1) / kIntervals];
      samples.push_back(degrees.at(index));
    }
  }
  return samples;
}

bool has_degrees(const ScoredFile& file) {
  return file.coordinates.latitude != nullptr || file.coordinates.cell_latitudes != nullptr;
}

bool lie_together(const ScoredFile& forecast, const ScoredFile& observed) {
  constexpr double kSameCell = 2e-3;  // degrees; cells off the disk of a satellite have none
  return std::ranges::all_of(std::array{true, false}, [&](bool is_latitude) {
    return std::ranges::equal(sampled_degrees(forecast, is_latitude), sampled_degrees(observed, is_latitude),
                              [](double a, double b) {
                                return std::isnan(a - b) || std::abs(std::remainder(a - b, 360)) <= kSameCell;
                              });
  });
}

/// Reverses the forecast's rows, columns or both until its cells lie where the observed ones do.
bool align_by_cells(ScoredFile& forecast, const ScoredFile& observed) {
  for (int turn = 0; turn < 4; ++turn) {
    if (lie_together(forecast, observed)) return true;
    std::ranges::reverse(turn % 2 == 0 ? forecast.cut.rows : forecast.cut.columns);
  }
  return false;
}

/// The coordinate of one of a file's axes, with km as m. Empty if it has none.
std::vector<double> axis_values(const ScoredFile& file, size_t axis) {
  const Coordinates& found = file.coordinates;
  const NetcdfVariable* coordinate = file.netcdf->resolve(file.data->dimensions[axis], *file.data);
  for (const NetcdfVariable* known : {found.latitude, found.longitude, found.y, found.x}) {
    if (known != nullptr && known->dimensions[0] == file.data->dimensions[axis]) coordinate = known;
  }
  if (coordinate == nullptr || coordinate->is_text() || coordinate->shape != Shape{file.shape()[axis]})
    return {};
  std::vector<double> values = file.netcdf->read_coordinate(*coordinate);
  if (is_among(lower(coordinate->attributes.text("units")), "km kilometer kilometers kilometre kilometres")) {
    for (double& value : values) value *= 1000;
  }
  return values;
}

/// Reverses `order` if the axes run opposite ways. False if they differ otherwise.
bool align_axis(std::vector<double> one, const std::vector<double>& other, std::vector<size_t>& order) {
  if (one.empty() || other.empty()) return true;
  const double tolerance = 0.02 * std::abs(other.back() - other.front()) / static_cast<double>(other.size());
  const auto only_counts = [](const std::vector<double>& axis) {
    return (axis.front() == 0 || axis.front() == 1) &&
           axis.back() - axis.front() + 1 == static_cast<double>(axis.size());
  };
  if (are_close(one, other, tolerance)) return true;
  const bool one_has_no_places = only_counts(one) != only_counts(other);
  std::ranges::reverse(one);
  if (!are_close(one, other, tolerance)) return one_has_no_places;
  std::ranges::reverse(order);
  return true;
}

/// By the parameters that both state or, if they share none, by their WKT.
bool have_one_projection(const ScoredFile& forecast, const ScoredFile& observed) {
  if (!forecast.coordinates.is_projected() || !observed.coordinates.is_projected()) return true;
  const Attributes& one = forecast.coordinates.grid_mapping->attributes;
  const Attributes& other = observed.coordinates.grid_mapping->attributes;
  if (one.text("grid_mapping_name").empty() || other.text("grid_mapping_name").empty())
    return crs_in(one).empty() || crs_in(other).empty() || crs_in(one) == crs_in(other);
  return one.text("grid_mapping_name") == other.text("grid_mapping_name") &&
         std::ranges::all_of(one.numbers, [&](const auto& parameter) {
           const auto& [name, values] = parameter;
           return !other.numbers.contains(name) || name.starts_with('_') ||
                  are_close(values, other.numbers.at(name), 1e-6 * std::abs(values.front()));
         });
}

/// Makes the rows of both files the same axis.
void match_axes(ScoredFile& forecast, const ScoredFile& observed) {
  const auto name = [](const ScoredFile& file, size_t axis) { return file.data->dimensions[axis]; };
  const auto is_transposed = [](const ScoredFile& file) { return file.axes.column < file.axes.row; };
  const auto is_placed = [](const ScoredFile& file) {
    return MapAxes::of(*file.data, file.coordinates).has_value();
  };
  if (name(forecast, forecast.axes.row) == name(observed, observed.axes.row) ||
      (is_placed(forecast) && is_placed(observed)))
    return;
  const bool are_swapped = name(forecast, forecast.axes.column) == name(observed, observed.axes.row) ||
                           name(forecast, forecast.axes.row) == name(observed, observed.axes.column);
  if (are_swapped && has_degrees(forecast) && has_degrees(observed)) {
    std::swap(forecast.axes.row, forecast.axes.column);
  } else if (are_swapped || is_transposed(forecast) != is_transposed(observed)) {
    throw InputError("{} and {} have swapped axes; transpose one", forecast.path, observed.path);
  }
}

}  // namespace

void put_on_one_grid(ScoredFile& forecast, ScoredFile& observed) {
  if (forecast.coordinates.latitude != nullptr && observed.coordinates.latitude != nullptr) {
    align_by_degrees(forecast, observed);
    return;
  }
  const bool are_named = forecast.netcdf && observed.netcdf;
  if (are_named) match_axes(forecast, observed);
  for (ScoredFile* file : {&forecast, &observed}) {
    if (!are_named && file->axes.column < file->axes.row) std::swap(file->axes.row, file->axes.column);
    file->cut = whole_cut(file->map_shape());
  }
  if (forecast.map_shape() != observed.map_shape()) {
    throw InputError("{} has the shape {} and {} has {}; they must match", forecast.path, forecast.shape(),
                     observed.path, observed.shape());
  }
  if (!are_named) return;
  if (has_degrees(forecast) && has_degrees(observed)) {
    if (align_by_cells(forecast, observed)) return;
    throw InputError("{} and {} are on different grids, by their latitudes and longitudes; regrid one",
                     forecast.path, observed.path);
  }
  if (!have_one_projection(forecast, observed))
    throw InputError("{} and {} have different grid mappings; regrid one", forecast.path, observed.path);
  for (const auto& [axis, order] :
       {std::pair(&MapAxes::row, &Cut::rows), std::pair(&MapAxes::column, &Cut::columns)}) {
    if (align_axis(axis_values(forecast, forecast.axes.*axis), axis_values(observed, observed.axes.*axis),
                   forecast.cut.*order))
      continue;
    throw InputError("{} and {} are on different grids, by their coordinate '{}'; regrid one", forecast.path,
                     observed.path, observed.data->dimensions[observed.axes.*axis]);
  }
}

}  // namespace dart
