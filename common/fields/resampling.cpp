#include "common/fields/resampling.h"

#include <algorithm>
#include <numbers>

namespace dart {
namespace {

double step_of(const std::vector<double>& axis) {
  return axis.size() < 2 ? 0 : std::abs(axis.back() - axis.front()) / static_cast<double>(axis.size() - 1);
}

/// The cells' edges in a measure that ascends and is proportional to area.
std::vector<double> edges_of(const std::vector<double>& axis, bool is_latitude, double lone_step) {
  const double outward = is_latitude ? -1 : 1;
  const size_t last = axis.size() - 1;
  std::vector<double> edges{axis[0] - (last == 0 ? outward * lone_step : axis[1] - axis[0]) / 2};
  for (size_t node = 0; node < last; ++node) edges.push_back((axis[node] + axis[node + 1]) / 2);
  edges.push_back(2 * axis[last] - edges.back());
  if (is_latitude) {
    for (double& edge : edges) edge = -std::sin(std::clamp(edge, -90.0, 90.0) * std::numbers::pi / 180);
  }
  return edges;
}

/// The source's cells that overlap one cell, from the first on, with the share of it that each covers.
struct Overlap {
  size_t first = 0;
  std::vector<float> shares;
};

std::vector<Overlap> overlaps(const std::vector<double>& from, const std::vector<double>& to) {
  constexpr double kSliver = 1e-4;  // of rounded coordinates
  std::vector<Overlap> all(to.size() - 1);
  for (size_t cell = 0; cell < all.size(); ++cell) {
    const double low = to[cell];
    const double high = to[cell + 1];
    all[cell].first = std::max<ptrdiff_t>(std::ranges::upper_bound(from, low) - from.begin(), 1) - 1;
    for (size_t source = all[cell].first; source + 1 < from.size() && from[source] < high; ++source) {
      const double part = std::min(high, from[source + 1]) - std::max(low, from[source]);
      all[cell].shares.push_back(
          part > kSliver * (from[source + 1] - from[source]) ? static_cast<float>(part / (high - low)) : 0);
    }
  }
  return all;
}

}  // namespace

Box cell_bounds(const Grid& grid) {
  return grid.bounds().widened(std::max(step_of(grid.latitudes), step_of(grid.longitudes)) / 2);
}

double cell_area(const Grid& grid) { return step_of(grid.latitudes) * step_of(grid.longitudes); }

bool is_clearly_finer(const Grid& from, const Grid& to) {
  return cell_area(from) > 0 && cell_area(to) >= kClearlyFiner * cell_area(from);
}

std::vector<std::optional<size_t>> nearest_nodes(const std::vector<double>& from,
                                                 const std::vector<double>& to) {
  // Rounding shows as uneven steps. An axis that is more uneven than that is so by design.
  constexpr double kTidying = 1.5e-6;
  double unevenness = 0;
  for (size_t node = 1; node < from.size(); ++node)
    unevenness = std::max(unevenness, std::abs(std::abs(from[node] - from[node - 1]) - step_of(from)));
  const double rounding = kTidying + (unevenness < kSamePlace ? unevenness : 0);
  std::vector<std::optional<size_t>> nodes;
  nodes.reserve(to.size());
  for (const double position : to) {
    const std::optional<size_t> node = nearest_node(from, position + rounding);
    nodes.push_back(node ? node : nearest_node(from, position - rounding));
  }
  return nodes;
}

Array nearest_cells(const Array& map, const Grid& from, const Grid& to) {
  std::vector<std::pair<size_t, size_t>> columns;  // in the result, and in the map
  for (size_t column = 0; const auto& node : nearest_nodes(from.longitudes, to.longitudes)) {
    if (node) columns.emplace_back(column, *node);
    ++column;
  }
  const auto rows = nearest_nodes(from.latitudes, to.latitudes);
  Array result(to.shape());
  for (size_t row = 0; row < rows.size(); ++row) {
    const std::optional<size_t> node = rows[row];
    if (!node) continue;
    const auto source = map.plane(*node);
    const auto target = result.plane(row);
    for (const auto& [column, nearest] : columns) target[column] = source[nearest];
  }
  return result;
}

Array interpolated(const Array& map, const Grid& from, const Grid& to) {
  Grid held = to;
  const Box reach = from.bounds();
  for (double& latitude : held.latitudes) latitude = std::clamp(latitude, reach.south, reach.north);
  for (double& longitude : held.longitudes) longitude = std::clamp(longitude, reach.west, reach.east);
  Array smooth(to.shape());
  Interpolator(from, held).apply(map.values, smooth.values);
  Array result = nearest_cells(map, from, to);
  for (size_t node = 0; node < result.values.size(); ++node) {
    if (!std::isnan(result.values[node] + smooth.values[node])) result.values[node] = smooth.values[node];
  }
  return result;
}

Array area_means(const Array& map, const Grid& from, const Grid& to, double least_share) {
  const auto rows =
      overlaps(edges_of(from.latitudes, true, from.step()), edges_of(to.latitudes, true, to.step()));
  const auto columns =
      overlaps(edges_of(from.longitudes, false, from.step()), edges_of(to.longitudes, false, to.step()));
  Array result(to.shape());
  std::vector<double> sums(from.longitudes.size());
  std::vector<double> valid(sums.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    std::ranges::fill(sums, 0);
    std::ranges::fill(valid, 0);
    for (size_t source = rows[row].first; const double share : rows[row].shares) {
      const auto values = map.plane(source++);
      for (size_t column = 0; column < sums.size(); ++column) {
        sums[column] += std::isnan(values[column]) ? 0 : share * values[column];
        valid[column] += std::isnan(values[column]) ? 0 : share;
      }
    }
    for (size_t column = 0; column < columns.size(); ++column) {
      double sum = 0;
      double covered = 0;
      for (size_t source = columns[column].first; const double share : columns[column].shares) {
        sum += share * sums[source];
        covered += share * valid[source++];
      }
      // Half a cell is common, and rounding must not decide it.
      if (covered > 0 && covered >= least_share - 0.01)
        result.plane(row)[column] = static_cast<float>(sum / covered);
    }
  }
  return result;
}

}  // namespace dart
