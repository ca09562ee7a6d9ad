#include "common/fields/field.h"

#include <algorithm>
#include <cmath>
#include <regex>
#include <set>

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

Array read_cut(const Cut& cut, bool transposed,
               const std::function<std::vector<float>(size_t, size_t, size_t, size_t)>& read_block) {
  const auto [top, bottom] = std::ranges::minmax(cut.rows);
  const std::vector<size_t>& columns = cut.columns;
  const size_t height = bottom - top + 1;
  Array map;
  // One block for each run of neighbouring columns: a cut across the source's seam has two.
  for (size_t first = 0, end = 1; first < columns.size(); first = end++) {
    while (end < columns.size() &&
           (columns[end] == columns[end - 1] + 1 || columns[end] + 1 == columns[end - 1]))
      ++end;
    const size_t left = std::min(columns[first], columns[end - 1]);
    std::vector<float> block = read_block(top, left, height, end - first);
    const bool runs_east = !transposed && left == columns[first];
    if (runs_east && end - first == columns.size() && height == cut.rows.size() &&
        std::ranges::is_sorted(cut.rows)) {
      map.shape = cut.grid.shape();
      map.values = std::move(block);
      break;
    }
    if (first == 0) map = Array(cut.grid.shape());  // once the reader has checked the size
    const size_t row_step = transposed ? 1 : end - first;
    const size_t column_step = transposed ? height : 1;
    for (size_t row = 0; row < cut.rows.size(); ++row) {
      if (runs_east) {
        std::copy_n(&block[(cut.rows[row] - top) * row_step], end - first,
                    &map.values[row * columns.size() + first]);
        continue;
      }
      for (size_t column = first; column < end; ++column) {
        map.values[row * columns.size() + column] =
            block[(cut.rows[row] - top) * row_step + (columns[column] - left) * column_step];
      }
    }
  }
  return map;
}

Statistic statistic_of_step_type(std::string_view step_type) {
  if (step_type.empty() || step_type == "instant") return Statistic::kNone;
  if (step_type.starts_with("avg")) return Statistic::kMean;
  return step_type == "accum" || step_type == "sum" ? Statistic::kSum : Statistic::kOther;
}

bool spans_days(const FieldKey& key) {
  constexpr std::chrono::hours kLongestDay{25};  // by a clock with summer time
  return key.period && key.period->length() > kLongestDay;
}

std::string describe_statistic(const FieldSource& source, const FieldKey& key) {
  constexpr std::array kWords{"a value", "a mean", "a total", "a statistic"};
  return fmt::format(
      "{} over {} ({})", kWords.at(std::to_underlying(key.statistic)),
      key.period ? fmt::format("{:g} h", static_cast<double>(key.period->length().count()) / 3600) : "time",
      source.statistic_origin.empty() ? "by its bounds" : source.statistic_origin);
}

void refuse_unbounded_totals(const FieldSource& source, std::span<const FieldKey> keys) {
  std::set<std::chrono::seconds> leads;
  for (const FieldKey& key : keys) {
    if (key.statistic == Statistic::kSum && !key.period && key.run && key.time > key.run)
      leads.insert(*key.time - *key.run);
  }
  if (leads.size() < 2) return;
  throw InputError(
      "{}: '{}' is accumulated ({}) at several lead times, and the file does not say from when. Give its "
      "times bounds, or select one lead time",
      source.origin, source.variable, source.statistic_origin);
}

std::optional<ParsedTime> time_in_name(const std::string& name) {
  static const std::regex kDate(R"(((?:19|20)\d\d)([-._]?)(\d\d)\2(\d\d))");
  // An hour alone must end its word: "_24h" and ".05deg" are no clocks.
  static const std::regex kClock(
      R"((\d\d)(\d\d)|(?:[-_T. ]|-S)(\d\d)[-:_.h]?(\d\d)(?:\d\d)?(?!\d)|[-_T ]?(\d\d)(?:[-_.Zz]|$))");
  for (size_t at = 0; at < name.size(); ++at) {
    std::smatch date;
    if ((at > 0 && std::isdigit(static_cast<unsigned char>(name[at - 1])) != 0) ||
        !std::regex_search(name.begin() + at, name.end(), date, kDate,
                           std::regex_constants::match_continuous))
      continue;
    Civil parts{std::stoi(date[1]), std::stoi(date[3]), std::stoi(date[4])};
    const std::optional<Time> day = make_time(parts);
    if (!day) continue;
    if (std::smatch clock; std::regex_search(date[0].second, name.end(), clock, kClock,
                                             std::regex_constants::match_continuous)) {
      parts.hour = std::stoi(clock.str(1) + clock.str(3) + clock.str(5));
      parts.minute = std::stoi("0" + clock.str(2) + clock.str(4));
      if (const std::optional<Time> time = make_time(parts)) return ParsedTime{*time, true};
    }
    return ParsedTime{*day, false};
  }
  return std::nullopt;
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
