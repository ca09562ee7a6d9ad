#include "common/rasters/projection.h"

#include <cpl_string.h>
#include <ogr_spatialref.h>

#include <algorithm>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/resampling.h"
#include "common/sources/units.h"

namespace dart {
namespace {

/// A place this near the edge between two cells, as a share of one, lies in that of the greater x or y.
constexpr double kTie = 1e-5;

/// In cells of the source, whose first reaches from 0 to 1. NaN where the projection has no such place.
struct Position {
  double row;
  double column;
};

OGRSpatialReference system_of(const ProjectedGrid& source, const std::string& origin) {
  OGRSpatialReference system;
  CPLStringList attributes;
  for (const auto& [name, value] : source.grid_mapping) attributes.SetNameValue(name.c_str(), value.c_str());
  // The limitations keep a file from naming another file or an address.
  const OGRErr status = source.crs.empty() ? system.importFromCF1(attributes.List(), source.units.c_str())
                                           : system.SetFromUserInput(
                                                 source.crs.c_str(),
                                                 OGRSpatialReference::SET_FROM_USER_INPUT_LIMITATIONS_get());
  if (status != OGRERR_NONE || system.IsEmpty()) {
    throw InputError(
        "{}: GDAL does not know its projection '{}'; regrid it to latitude and longitude", origin,
        excerpt(source.crs.empty() ? attributes.FetchNameValueDef("grid_mapping_name", "") : source.crs));
  }
  system.SetAxisMappingStrategy(OAMS_TRADITIONAL_GIS_ORDER);
  return system;
}

/// One unit of the source's x and y, in those of its projection.
double axis_unit(const ProjectedGrid& source, const OGRSpatialReference& system, const std::string& origin) {
  if (source.units.empty() || system.IsProjected() == 0) return 1;
  // A geostationary imager's axes are its angles of scan.
  if (source.units.starts_with("rad"))
    return system.GetProjParm(SRS_PP_SATELLITE_HEIGHT) / system.GetLinearUnits();
  float metres = 1;
  if (!convert_units(source.units, "m", {&metres, 1}))
    throw InputError("{}: its x and y are in '{}', which is no length; correct their units", origin,
                     excerpt(source.units));
  const double unit = metres / system.GetLinearUnits();
  return std::abs(unit - 1) < 1e-5 ? 1 : unit;
}

/// Finds places in the source.
class Locator {
 public:
  Locator(const ProjectedGrid& source, const std::string& origin) : affine_(source.affine) {
    OSRSetPROJEnableNetwork(FALSE);  // results must not depend on what a download of datum shifts finds
    const OGRSpatialReference system = system_of(source, origin);
    OGRSpatialReference degrees;
    degrees.SetWellKnownGeogCS("CRS84");
    degrees.SetAxisMappingStrategy(OAMS_TRADITIONAL_GIS_ORDER);
    transformation_.reset(OGRCreateCoordinateTransformation(&degrees, &system));
    if (!transformation_)
      throw InputError("{}: its projection does not convert to degrees ({})", origin, CPLGetLastErrorMsg());
    for (const double unit = axis_unit(source, system, origin); double& term : affine_) term *= unit;
    if (source.first_cell) {
      affine_[0] = std::remainder((*source.first_cell)[0], 360);
      affine_[3] = (*source.first_cell)[1];
      transformation_->Transform(1, affine_.data(), &affine_[3]);
    }
    if (const char* name = system.GetAttrValue("PROJECTION");
        name != nullptr && std::string_view(name).starts_with("Geostationary"))
      satellite_longitude_ = std::remainder(system.GetNormProjParm(SRS_PP_CENTRAL_MERIDIAN), 360);
    if (system.IsGeographic() != 0)
      middle_longitude_ = affine_[0] + affine_[1] * static_cast<double>(source.columns) / 2;
  }

  [[nodiscard]] std::vector<Position> operator()(const Grid& grid) const {
    std::vector<double> x;
    std::vector<double> y;
    for (const double latitude : grid.latitudes) {
      for (const double longitude : grid.longitudes) {
        x.push_back(std::remainder(longitude, 360));
        y.push_back(latitude);
      }
    }
    std::vector<int> found(x.size());
    transformation_->Transform(x.size(), x.data(), y.data(), nullptr, found.data());
    const auto& [x_first, x_by_column, x_by_row, y_first, y_by_column, y_by_row] = affine_;
    const double determinant = x_by_column * y_by_row - x_by_row * y_by_column;
    std::vector<Position> positions(x.size(), {kUndefined, kUndefined});
    for (size_t node = 0; node < x.size(); ++node) {
      if (found[node] == 0) continue;
      if (middle_longitude_) x[node] = *middle_longitude_ + std::remainder(x[node] - *middle_longitude_, 360);
      const double east = x[node] - x_first + kTie * std::abs(x_by_column);
      const double north = y[node] - y_first + kTie * std::abs(y_by_row);
      positions[node] = {0.5 + (north * x_by_column - east * y_by_column) / determinant,
                         0.5 + (east * y_by_row - north * x_by_row) / determinant};
    }
    return positions;
  }

  [[nodiscard]] std::optional<double> satellite_longitude() const { return satellite_longitude_; }

 private:
  std::array<double, 6> affine_;
  std::optional<double> satellite_longitude_;
  std::optional<double> middle_longitude_;
  std::unique_ptr<OGRCoordinateTransformation> transformation_;
};

Grid corners_of(const Grid& grid) {
  const double half = grid.step() / 2;
  Grid corners = grid;
  corners.latitudes.push_back(grid.latitudes.back() - 2 * half);
  corners.longitudes.push_back(grid.longitudes.back() + 2 * half);
  for (double& latitude : corners.latitudes) latitude = std::clamp(latitude + half, -90.0, 90.0);
  for (double& longitude : corners.longitudes) longitude -= half;
  return corners;
}

/// How many of the source's cells a typical cell of the grid holds.
double median_area(const std::vector<Position>& corners, size_t width) {
  std::vector<double> areas;
  for (size_t corner = 0; corner + width < corners.size(); ++corner) {
    if ((corner + 1) % width == 0) continue;
    const auto& [row, column] = corners[corner];
    const Position& east = corners[corner + 1];
    const Position& south = corners[corner + width];
    const double area =
        (east.column - column) * (south.row - row) - (east.row - row) * (south.column - column);
    if (std::isfinite(area)) areas.push_back(std::abs(area));
  }
  if (areas.empty()) return 0;
  std::ranges::nth_element(areas, areas.begin() + std::ssize(areas) / 2);
  return areas[areas.size() / 2];
}

/// The cells along one axis that hold the positions, or the nearest one.
std::vector<size_t> cells_under(const std::vector<Position>& positions, double Position::* axis,
                                size_t size) {
  const auto last = static_cast<double>(size - 1);
  double low = last;
  double high = 0;
  for (const Position& position : positions) {
    low = std::fmin(low, position.*axis);
    high = std::fmax(high, position.*axis);
  }
  const auto first = static_cast<size_t>(std::max(low, 0.0));
  std::vector<size_t> cells(std::max(static_cast<size_t>(std::min(high, last)), first) - first + 1);
  std::ranges::iota(cells, first);
  return cells;
}

float value_at(const Array& map, Position at) {
  const bool inside = at.row >= 0 && at.column >= 0 && at.row < static_cast<double>(map.shape[0]) &&
                      at.column < static_cast<double>(map.shape[1]);
  return inside ? map.values[static_cast<size_t>(at.row) * map.shape[1] + static_cast<size_t>(at.column)]
                : kMissing;
}

Position blend(Position from, Position to, double share) {
  return {from.row + share * (to.row - from.row), from.column + share * (to.column - from.column)};
}

/// Each cell's mean over `side` by `side` points that are spread evenly in it.
Array sampled_means(const Array& map, const std::vector<Position>& corners, const Shape& shape, int side,
                    double least_share) {
  Array result(shape);
  const size_t width = shape[1] + 1;
  for (size_t cell = 0; cell < result.values.size(); ++cell) {
    const Position* corner = &corners[cell + cell / shape[1]];
    double sum = 0;
    int valid = 0;
    for (int down = 0; down < side; ++down) {
      const Position west = blend(corner[0], corner[width], (down + 0.5) / side);
      const Position east = blend(corner[1], corner[width + 1], (down + 0.5) / side);
      for (int across = 0; across < side; ++across) {
        const float value = value_at(map, blend(west, east, (across + 0.5) / side));
        sum += std::isnan(value) ? 0 : value;
        valid += std::isnan(value) ? 0 : 1;
      }
    }
    if (valid > 0 && valid >= least_share * side * side)
      result.values[cell] = static_cast<float>(sum / valid);
  }
  return result;
}

}  // namespace

Cut cut_projected(const ProjectedGrid& source, const Grid& grid, double least_share,
                  const std::string& origin) {
  const CPLErrorStateBackuper quiet(CPLQuietErrorHandler);
  const Locator locate(source, origin);
  std::vector<Position> positions = locate(corners_of(grid));
  const double area = median_area(positions, grid.longitudes.size() + 1);
  if (area < kClearlyFiner) positions = locate(grid);

  Cut cut{.rows = cells_under(positions, &Position::row, source.rows),
          .columns = cells_under(positions, &Position::column, source.columns),
          .satellite_longitude = locate.satellite_longitude()};
  cut.grid = {{cut.rows.begin(), cut.rows.end()}, {cut.columns.begin(), cut.columns.end()}};
  for (auto& [row, column] : positions) {
    row -= cut.grid.latitudes.front();
    column -= cut.grid.longitudes.front();
  }
  cut.reproject = [positions = std::move(positions), shape = grid.shape(), area,
                   least_share](const Array& map) {
    if (area >= kClearlyFiner)
      return sampled_means(map, positions, shape,
                           static_cast<int>(std::clamp(2 * std::sqrt(area), 8.0, 512.0)), least_share);
    Array result(shape);
    std::ranges::transform(positions, result.values.begin(), [&](Position at) { return value_at(map, at); });
    return result;
  };
  return cut;
}

}  // namespace dart
