#include "common/arrays/grid.h"

#include <algorithm>
#include <cmath>

#include "common/core/error.h"
#include "common/core/vectorised.h"

namespace dart {
namespace {

/// The fractional index of `position`, continued linearly past the ends. Whole on a node.
double index_of(const std::vector<double>& axis, double position) {
  if (axis.size() == 1) return std::abs(position - axis[0]) <= kSamePlace ? 0 : -1;
  const auto after = axis.front() < axis.back() ? std::ranges::lower_bound(axis, position)
                                                : std::ranges::lower_bound(axis, position, std::greater<>());
  const size_t second = std::clamp<size_t>(after - axis.begin(), 1, axis.size() - 1);
  for (const size_t node : {second - 1, second}) {
    if (std::abs(position - axis[node]) <= kSamePlace) return static_cast<double>(node);
  }
  return static_cast<double>(second - 1) + (position - axis[second - 1]) / (axis[second] - axis[second - 1]);
}

std::vector<double> regular_axis(double first, double last, double step) {
  std::vector<double> axis(static_cast<size_t>((last - first) / step + 1e-6) + 1);
  for (size_t node = 0; node < axis.size(); ++node) {
    axis[node] = tidy_degrees(first + static_cast<double>(node) * step);
  }
  return axis;
}

}  // namespace

Box Box::widened(double margin) const {
  return {std::min(north + margin, 90.0), std::max(south - margin, -90.0), west - margin, east + margin};
}

std::string Box::describe() const {
  return fmt::format("latitudes {:g} to {:g}, longitudes {:g} to {:g}", south, north, west, east);
}

Grid Grid::regular(const Box& box, double step) {
  return {regular_axis(box.north, box.south, -step), regular_axis(box.west, box.east, step)};
}

Grid Grid::on_lattice(const Box& box, double step) {
  const auto up = [=](double degrees) { return step * std::ceil((degrees - kSamePlace) / step) + 0.0; };
  return regular({up(box.north), -up(-box.south), -up(-box.west), up(box.east)}, step);
}

Box Grid::bounds() const {
  return {latitudes.front(), latitudes.back(), longitudes.front(), longitudes.back()};
}

double Grid::step() const {
  const Box box = bounds();
  return tidy_degrees(std::max(box.north - box.south, box.east - box.west) /
                      static_cast<double>(std::max<size_t>(std::ranges::max(shape()), 2) - 1));
}

bool Grid::covers(const Box& box) const {
  if (latitudes.empty() || longitudes.empty()) return false;
  const Box reach = bounds().widened(kSamePlace);
  return reach.north >= box.north && reach.south <= box.south && reach.west <= box.west &&
         reach.east >= box.east;
}

double tidy_degrees(double degrees) { return std::round(degrees * 1e6) / 1e6 + 0.0; }

std::pair<size_t, size_t> spanning_range(const std::vector<double>& axis, double low, double high) {
  if (axis.size() == 1) return {0, 1};
  const auto [first, last] = std::minmax({index_of(axis, low), index_of(axis, high)});
  const auto top = static_cast<double>(axis.size() - 1);
  return {static_cast<size_t>(std::clamp(std::floor(first), 0.0, top)),
          static_cast<size_t>(std::clamp(std::ceil(last), 0.0, top)) + 1};
}

std::optional<size_t> nearest_node(const std::vector<double>& axis, double position) {
  const double node = std::floor(index_of(axis, position) + 0.5);
  if (node < 0 || node >= static_cast<double>(axis.size())) return std::nullopt;
  return static_cast<size_t>(node);
}

Interpolator::Interpolator(const Grid& from, const Grid& to) : from_shape_(from.shape()) {
  if (!from.covers(to.bounds())) {
    throw InputError("fields on {} do not cover {}", from.bounds().describe(), to.bounds().describe());
  }
  rows_ = blends(from.latitudes, to.latitudes);
  columns_ = blends(from.longitudes, to.longitudes);
}

std::vector<Interpolator::Blend> Interpolator::blends(const std::vector<double>& from,
                                                      const std::vector<double>& to) {
  std::vector<Blend> result;
  result.reserve(to.size());
  for (const double position : to) {
    const double index = std::clamp(index_of(from, position), 0.0, static_cast<double>(from.size() - 1));
    result.push_back({static_cast<size_t>(index), static_cast<size_t>(std::ceil(index)),
                      static_cast<float>(index - std::floor(index))});
  }
  return result;
}

DART_VECTORISED void Interpolator::apply(std::span<const float> from, std::span<float> to) const {
  // Along the few source rows first, so that the pass over every point is contiguous.
  const size_t width = columns_.size();
  std::vector<float> widened(from_shape_[0] * width);
  for (size_t row = 0; row < from_shape_[0]; ++row) {
    const float* source = &from[row * from_shape_[1]];
    for (size_t column = 0; column < width; ++column) {
      const auto [first, second, weight] = columns_[column];
      widened[row * width + column] = source[first] + weight * (source[second] - source[first]);
    }
  }
  for (size_t row = 0; row < rows_.size(); ++row) {
    const float* north = &widened[rows_[row].first * width];
    const float* south = &widened[rows_[row].second * width];
    const float weight = rows_[row].second_weight;
    float* target = &to[row * width];
    for (size_t column = 0; column < width; ++column) {
      target[column] = north[column] + weight * (south[column] - north[column]);
    }
  }
}

Array Interpolator::matrix(const std::vector<Blend>& blends, size_t nodes) {
  Array result({blends.size(), nodes}, 0);
  for (size_t point = 0; point < blends.size(); ++point) {
    result.plane(point)[blends[point].first] += 1 - blends[point].second_weight;
    result.plane(point)[blends[point].second] += blends[point].second_weight;
  }
  return result;
}

Array Interpolator::row_matrix() const { return matrix(rows_, from_shape_[0]); }

Array Interpolator::column_matrix() const { return matrix(columns_, from_shape_[1]); }

}  // namespace dart
