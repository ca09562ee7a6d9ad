#include "common/fields/netcdf_maps.h"

#include <cmath>

#include "common/core/error.h"
#include "common/fields/cf_candidates.h"
#include "common/fields/cf_times.h"

namespace dart {
namespace {

constexpr double kMostMaps = 1e8;
constexpr double kMostMembers = 1e6;

size_t axis_of(const NetcdfVariable& data, const std::string& dimension) {
  return std::ranges::find(data.dimensions, dimension) - data.dimensions.begin();
}

/// The earlier and the later end of each value. Empty if the coordinate has no bounds.
template <class T>
std::vector<std::optional<std::pair<T, T>>> read_ends(
    const NetcdfFile& file, const NetcdfVariable& coordinate,
    std::vector<std::optional<T>> (*read)(const NetcdfFile&, const NetcdfVariable&)) {
  const std::optional<NetcdfVariable> bounds = bounds_of(file, coordinate);
  if (!bounds) return {};
  const std::vector<std::optional<T>> ends = read(file, *bounds);
  std::vector<std::optional<std::pair<T, T>>> pairs(ends.size() / 2);
  // CF puts the two ends last, and a transposed file has them first.
  const bool is_transposed = !coordinate.dimensions.empty() && bounds->dimensions.size() > 1 &&
                             bounds->dimensions.back() == coordinate.dimensions.back();
  for (size_t index = 0; index < pairs.size(); ++index) {
    const std::optional<T>& one = ends[is_transposed ? index : 2 * index];
    const std::optional<T>& other = ends[is_transposed ? index + pairs.size() : 2 * index + 1];
    if (one && other && one != other) pairs[index] = std::minmax(*one, *other);
  }
  return pairs;
}

bool come_monthly(const std::vector<std::optional<Time>>& times) {
  const auto is_no_month = [](const std::optional<Time>& one, const std::optional<Time>& next) {
    return !one || !next || abs(*next - *one) < std::chrono::days{28} ||
           abs(*next - *one) > std::chrono::days{31};
  };
  return times.size() > 1 && std::ranges::adjacent_find(times, is_no_month) == times.end();
}

/// CDO bounds a statistic of maps without bounds by their first and last times, so that a day of hours ends
/// at 23:00. Adds the step that is lacking.
void complete_cdo_periods(std::vector<std::optional<std::pair<Time, Time>>>& periods) {
  if (periods.empty() || !periods[0]) return;
  const auto [start, end] = *periods[0];
  const Time next_day = start + std::chrono::days{1};
  for (const Time next : {periods.size() > 1 && periods[1] ? periods[1]->first : next_day, next_day}) {
    const Duration step = next - end;
    if (step <= Duration{} || end - start < 2 * step || (end - start) % step != Duration{}) continue;
    for (auto& period : periods) {
      if (period) period->second += step;
    }
    return;
  }
}

/// Some of CDO's operators write bounds and no cell_methods, and are named only in the history.
bool is_cdo_mean(const NetcdfFile& file, const NetcdfVariable& data) {
  return !data.attributes.texts.contains("cell_methods") &&
         mentions(file.attributes().text("history"), "timselmean, timselavg, runmean, runavg,");
}

/// MET gives the time of a map as an attribute, and the start of 1970 if it has none.
std::optional<Time> time_in_attribute(const NetcdfVariable& data) {
  if (data.shape.size() != 2) return std::nullopt;
  const auto stated = time_in_name(data.attributes.text("valid_time"));
  return stated && stated->has_clock && stated->time != Time{} ? std::optional(stated->time) : std::nullopt;
}

}  // namespace

std::optional<MapAxes> MapAxes::of(const NetcdfVariable& data, const Coordinates& coordinates) {
  const NetcdfVariable* rows = coordinates.latitude != nullptr ? coordinates.latitude : coordinates.y;
  const NetcdfVariable* columns = coordinates.latitude != nullptr ? coordinates.longitude : coordinates.x;
  if (rows == nullptr) return std::nullopt;
  return MapAxes{axis_of(data, rows->dimensions[0]), axis_of(data, columns->dimensions[0])};
}

MapLabels::MapLabels(const NetcdfFile& file, const NetcdfVariable& data, const Coordinates& coordinates,
                     MapAxes axes)
    : file_(file),
      data_(data),
      coordinates_(coordinates),
      extents_(data.shape),
      statistic_(statistic_over_time(data, coordinates)) {
  extents_[axes.row] = extents_[axes.column] = 1;
  const double maps = std::ranges::fold_left(extents_, 1.0, std::multiplies<double>());
  if (maps > kMostMaps) {
    throw InputError("{}: '{}' has {:.0f} maps, over the limit of {:.0f}", file.origin(), data.name, maps,
                     kMostMaps);
  }
  if (const NetcdfVariable* time = coordinates.time) {
    std::vector<std::optional<Time>> times = read_times(file, *time);
    auto periods = read_ends(file, *time, read_times);
    if (!periods.empty() && file.attributes().texts.contains("CDO")) {
      complete_cdo_periods(periods);
      if (is_cdo_mean(file, data)) statistic_ = {Statistic::kMean, "by CDO, as its history says"};
    }
    are_monthly_means_ = statistic_.statistic == Statistic::kMean && come_monthly(times);
    times_ = {*time, data, std::move(times)};
    time_bounds_ = {*time, data, std::move(periods)};
  } else if (const auto stated = coordinates.has_times() ? std::nullopt : time_in_attribute(data)) {
    times_ = {NetcdfVariable{}, data, {stated}};
  }
  if (const NetcdfVariable* run = coordinates.run) runs_ = {*run, data, read_times(file, *run)};
  if (const NetcdfVariable* lead = coordinates.lead) {
    leads_ = {*lead, data, read_leads(file, *lead)};
    lead_bounds_ = {*lead, data, read_ends(file, *lead, read_leads)};
  }
  if (const NetcdfVariable* level = coordinates.level)
    levels_ = {*level, data, read_levels_hpa(file, *level)};
  if (const NetcdfVariable* expver = coordinates.expver)
    versions_ = {*expver, data, file.read_coordinate(*expver)};
  read_members();
}

/// Members go by their numbers, or by their place if they have names or no labels.
void MapLabels::read_members() {
  if (const NetcdfVariable* member = coordinates_.member) {
    std::vector<std::optional<int>> numbers;
    const std::vector<double> values = file_.read_coordinate(*member);
    for (const double value : values) {
      if (value >= 0 && value < kMostMembers && value == std::round(value))
        numbers.emplace_back(static_cast<int>(value));
    }
    if (numbers.size() == values.size()) {
      members_ = {*member, data_, std::move(numbers)};
      return;
    }
  }
  const std::string& dimension = coordinates_.member_dimension;
  if (dimension.empty()) return;
  std::vector<std::optional<int>> places(extents_[axis_of(data_, dimension)]);
  if (places.size() < 2) return;
  for (int place = 0; std::optional<int>& member : places) member = place++;
  const NetcdfVariable axis{.dimensions = {dimension}, .shape = {places.size()}};
  members_ = {axis, data_, std::move(places)};
}

std::vector<size_t> MapLabels::unlabelled_axes() const {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < extents_.size(); ++axis) {
    const bool is_labelled = times_.varies_along(axis) || runs_.varies_along(axis) ||
                             leads_.varies_along(axis) || levels_.varies_along(axis) ||
                             members_.varies_along(axis) ||
                             (versions_.varies_along(axis) && data_.dimensions[axis] == "expver");
    if (extents_[axis] > 1 && !is_labelled) axes.push_back(axis);
  }
  return axes;
}

void MapLabels::refuse_unlabelled(size_t axis) const {
  const std::string& dimension = data_.dimensions[axis];
  if (statistic_.is_monthly && !coordinates_.has_times()) {
    throw InputError("{}: '{}' holds monthly means ({}) along '{}'; give the fields of single times",
                     file_.origin(), data_.name, statistic_.origin, dimension);
  }
  throw InputError(
      "{}: '{}' varies along '{}', which has no coordinate of time, lead time, pressure or member; select "
      "one value of it or give it units or a standard_name",
      file_.origin(), data_.name, dimension);
}

FieldKey MapLabels::key_at(const Shape& index) const {
  FieldKey key{.level_hpa = levels_.at(index),
               .time = times_.at(index),
               .run = runs_.at(index),
               .member = members_.at(index),
               .preliminary = versions_.at(index) == 5,
               .statistic = statistic_.statistic};
  if (const auto lead = leads_.at(index)) {
    if (coordinates_.time == nullptr && key.run) key.time = *key.run + *lead;
    if (coordinates_.run == nullptr && key.time) key.run = *key.time - *lead;
  }
  if (const auto ends = time_bounds_.at(index)) {
    key.period = {ends->first, ends->second};
  } else if (const auto ahead = lead_bounds_.at(index); ahead && key.run) {
    key.period = {*key.run + ahead->first, *key.run + ahead->second};
  } else if (key.time && (are_monthly_means_ || (statistic_.is_monthly && civil(*key.time).day == 1))) {
    const Time start = month_start(*key.time);
    key.period = {start, month_start(start + std::chrono::days{31})};
  }
  return key;
}

void MapLabels::each(const std::function<void(const FieldKey&, const Shape&)>& visit) const {
  Shape index(extents_.size());
  for (size_t flat = 0, count = element_count(extents_); flat < count; ++flat) {
    for (size_t axis = extents_.size(), rest = flat; axis-- > 0; rest /= extents_[axis])
      index[axis] = rest % extents_[axis];
    const FieldKey key = key_at(index);
    if (!std::isnan(key.level_hpa) && (key.time || !coordinates_.has_times())) visit(key, index);
  }
}

Array read_map(const NetcdfFile& file, const NetcdfVariable& data, MapAxes axes, const Cut& cut,
               Shape start) {
  Shape count(start.size(), 1);
  return read_cut(cut, axes.column < axes.row, [&](size_t top, size_t left, size_t height, size_t width) {
    std::tie(start[axes.row], start[axes.column]) = std::pair(top, left);
    std::tie(count[axes.row], count[axes.column]) = std::pair(height, width);
    return file.read<float>(data, start, count);
  });
}

}  // namespace dart
