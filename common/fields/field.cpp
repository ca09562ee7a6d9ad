#include "common/fields/field.h"

#include <algorithm>
#include <cmath>

#include "common/core/error.h"

namespace dart {
namespace {

using Node = std::pair<double, size_t>;  // coordinate, index in the source

std::vector<Node> ascending_nodes(const std::vector<double>& axis,
                                  const std::function<double(double)>& place) {
  std::vector<Node> nodes;
  nodes.reserve(axis.size());
  for (size_t index = 0; index < axis.size(); ++index)
    nodes.emplace_back(tidy_degrees(place(axis[index])), index);
  std::ranges::sort(nodes);
  const auto repeats =
      std::ranges::unique(nodes, [](const Node& a, const Node& b) { return b.first - a.first < kSamePlace; });
  nodes.erase(repeats.begin(), repeats.end());
  return nodes;
}

/// A regional grid, taken round the globe, may come in two stretches. Keeps the one nearest the centre,
/// so that nothing is interpolated across the gap.
void keep_nearest_stretch(std::vector<Node>& nodes, double centre) {
  if (nodes.size() < 3) return;
  std::vector<double> steps;
  for (size_t index = 1; index < nodes.size(); ++index)
    steps.push_back(nodes[index].first - nodes[index - 1].first);
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, middle);
  const auto adjoins = [&](auto node) { return node->first - (node - 1)->first < 4 * *middle; };
  auto first =
      std::ranges::min_element(nodes, {}, [&](const Node& node) { return std::abs(node.first - centre); });
  auto end = first + 1;
  while (first != nodes.begin() && adjoins(first)) --first;
  while (end != nodes.end() && adjoins(end)) ++end;
  nodes = {first, end};
}

void take_span(const std::vector<Node>& nodes, double low, double high, std::vector<double>& coordinates,
               std::vector<size_t>& indices) {
  std::vector<double> axis(nodes.size());
  std::ranges::transform(nodes, axis.begin(), &Node::first);
  const auto [first, end] = spanning_range(axis, low, high);
  for (size_t node = first; node < end; ++node) {
    coordinates.push_back(nodes[node].first);
    indices.push_back(nodes[node].second);
  }
}

}  // namespace

Cut cut_out(const std::vector<double>& latitudes, const std::vector<double>& longitudes, const Box& box,
            const std::string& origin) {
  const auto within = [](const std::vector<double>& axis, double limit) {
    return !axis.empty() && std::ranges::all_of(axis, [=](double value) { return std::abs(value) <= limit; });
  };
  if (!within(latitudes, 90 + kSamePlace) || !within(longitudes, 720)) {
    throw InputError("{}: its latitudes or longitudes are empty, missing or not in degrees", origin);
  }
  const double centre = (box.west + box.east) / 2;
  auto rows = ascending_nodes(latitudes, std::identity());
  auto columns = ascending_nodes(longitudes, [=](double longitude) {
    return longitude - 360 * std::floor((longitude - centre + 180) / 360);
  });
  keep_nearest_stretch(rows, (box.north + box.south) / 2);
  keep_nearest_stretch(columns, centre);
  std::ranges::reverse(rows);

  Cut cut;
  cut.source_bounds = {std::ranges::max(latitudes), std::ranges::min(latitudes), std::ranges::min(longitudes),
                       std::ranges::max(longitudes)};
  take_span(rows, box.south, box.north, cut.grid.latitudes, cut.rows);
  take_span(columns, box.west, box.east, cut.grid.longitudes, cut.columns);
  return cut;
}

std::string file_start(const fs::path& path) { return std::string(MappedFile(path).bytes().substr(0, 256)); }

bool is_all_missing(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isnan(value); });
}

double largest_difference(std::span<const float> first, std::span<const float> second) {
  float largest = 0;
  for (size_t index = 0; index < first.size(); ++index) {
    largest = std::fmax(largest, std::abs(first[index] - second[index]));
  }
  return largest;
}

}  // namespace dart
