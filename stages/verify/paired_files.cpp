#include "stages/verify/paired_files.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/arrays/npy.h"
#include "common/core/error.h"
#include "common/core/log.h"
#include "common/core/text.h"
#include "common/fields/cf_coordinates.h"
#include "common/fields/field.h"

namespace dart {
namespace {

constexpr double kMostPixels = 1e8;  // in a scene
constexpr size_t kMostMembers = 1000;
constexpr size_t kMostScenes = 1'000'000;

/// Another program's attribute of that name is not this.
std::optional<Target> stated_quantity(const NetcdfVariable& variable) {
  try {
    return Json::parse(variable.attributes.text("quantity")).get<Target>();
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

/// One of the two files.
struct Source {
  fs::path path;
  std::shared_ptr<const NpyFile> npy;
  std::shared_ptr<const NetcdfFile> netcdf;
  const NetcdfVariable* data = nullptr;
  Coordinates coordinates;

  [[nodiscard]] const Shape& shape() const { return npy ? npy->shape() : data->shape; }
  [[nodiscard]] bool has_grid() const { return coordinates.latitude != nullptr; }
  [[nodiscard]] bool has_times() const { return coordinates.time != nullptr; }

  [[nodiscard]] SceneStack stack(size_t count, size_t members, std::function<Array(size_t)> read) const {
    if (npy) return {count, members, std::move(read), path};
    return {count,
            members,
            std::move(read),
            path,
            std::string(trim(data->attributes.text("units"))),
            netcdf->attributes().text("comment"),
            stated_quantity(*data)};
  }
};

const NetcdfVariable& choose_variable(const NetcdfFile& file, const std::vector<std::string>& preferred) {
  for (const std::string& name : preferred) {
    if (const NetcdfVariable* named = file.find(name)) return *named;
  }
  for (const NetcdfVariable& variable : file.variables()) {
    if (stated_quantity(variable)) return variable;
  }
  size_t rank = 2;
  for (const NetcdfVariable& variable : file.variables()) rank = std::max(rank, variable.shape.size());
  std::vector<std::string> names;
  for (const NetcdfVariable& variable : file.variables()) {
    const bool is_bounds = variable.name.ends_with("_bnds") || variable.name.ends_with("_bounds");
    if (variable.shape.size() == rank && !is_bounds) names.push_back(variable.name);
  }
  if (names.size() != 1)
    throw InputError("{} has {} gridded variables ({}); name one with --variable", file.origin(),
                     names.size(), fmt::join(names, ", "));
  return file.variable(names.front());
}

Source open_source(const fs::path& path, const std::vector<std::string>& preferred) {
  Source source{.path = path};
  if (is_netcdf(file_start(path))) {
    source.netcdf = open_netcdf(path);
    source.data = &choose_variable(*source.netcdf, preferred);
    source.coordinates = find_coordinates(*source.netcdf, *source.data);
  } else {
    source.npy = std::make_shared<const NpyFile>(path);
  }
  const Shape& shape = source.shape();
  if (shape.size() < 2 || shape.size() > 4 || std::ranges::count(shape, 0) > 0) {
    throw InputError(
        "{} has the shape {}; give (scenes, rows, columns), (scenes, members, rows, columns) or one scene",
        path, shape);
  }
  if (shape.size() == 4 &&
      (shape[1] > kMostMembers ||
       static_cast<double>(element_count({shape[1], shape[2], shape[3]})) > 4 * kMostPixels))
    throw InputError("{}: its shape {} is over the limit of {} members, or of {:.0f} values in a scene", path,
                     shape, kMostMembers, 4 * kMostPixels);
  if (static_cast<double>(shape.back()) * static_cast<double>(shape[shape.size() - 2]) > kMostPixels ||
      shape[0] > kMostScenes) {
    throw InputError("{}: its shape {} is over the limit of {} scenes of {:.0f} pixels", path, shape,
                     kMostScenes, kMostPixels);
  }
  return source;
}

SceneStack by_position(const Source& source) {
  const Shape& shape = source.shape();
  const size_t members = shape.size() == 4 ? shape[1] : 1;
  const auto read = [source, members](size_t scene) {
    Shape start(source.shape().size(), 0);
    Shape count = source.shape();
    Array maps(Shape(count.end() - (members > 1 ? 3 : 2), count.end()));
    if (count.size() > 2) {
      start[0] = scene;
      count[0] = 1;
    }
    if (source.npy) {
      source.npy->read(scene * maps.values.size(), maps.values);
    } else {
      maps.values = source.netcdf->read<float>(*source.data, start, count);
    }
    return maps;
  };
  return source.stack(shape.size() > 2 ? shape[0] : 1, members, read);
}

/// Each time's members.
using Fields = std::map<Time, std::vector<Field>>;

Fields fields_by_time(const Source& source, const Box& world) {
  const FieldFilter filter{world,
                           [&](const FieldSource& found) { return found.variable == source.data->name; },
                           [](const auto&, const auto&) { return true; }};
  Fields fields;
  for (const Field& field : scan_netcdf(FieldFile::at(source.path), filter)) {
    const Time time = field.key.time.value_or(Time{});
    if (std::ranges::any_of(fields[time],
                            [&](const Field& other) { return other.key.member == field.key.member; }))
      throw InputError("{} has {} twice; keep one", source.path, iso(time));
    fields[time].push_back(field);
  }
  return fields;
}

SceneStack by_time(const Source& source, const Fields& fields, const std::vector<Time>& times) {
  const auto read = [fields, times](size_t scene) {
    const std::vector<Field>& members = fields.at(times[scene]);
    Array maps = members.front().read();
    for (const Field& member : std::span(members).subspan(1)) {
      const Array map = member.read();
      maps.values.insert(maps.values.end(), map.values.begin(), map.values.end());
    }
    if (members.size() > 1) maps.shape.insert(maps.shape.begin(), members.size());
    return maps;
  };
  return source.stack(times.size(), fields.begin()->second.size(), read);
}

std::vector<Time> common_times(const Source& forecast, const Source& observed) {
  const auto observations = read_times(*observed.netcdf, *observed.coordinates.time);
  const auto forecasts = read_times(*forecast.netcdf, *forecast.coordinates.time);
  const std::set<std::optional<Time>> seen(observations.begin(), observations.end());
  std::set<Time> times;
  for (const auto& time : forecasts) {
    if (time && seen.contains(time)) times.insert(*time);
  }
  if (times.empty()) throw InputError("{} and {} have no time in common", forecast.path, observed.path);
  if (times.size() < forecasts.size())
    warn("only {} of the {} forecast times have an observation", times.size(), forecasts.size());
  return {times.begin(), times.end()};
}

/// For a file with times but no latitudes and longitudes.
SceneStack by_time_alone(const Source& source, const std::vector<Time>& times) {
  if (source.shape().size() > 2 &&
      source.coordinates.time->dimensions != std::vector{source.data->dimensions[0]}) {
    throw InputError("{}: time must be the first axis of '{}'", source.path, source.data->name);
  }
  std::map<Time, size_t> index_of;
  for (size_t index = 0; const auto& time : read_times(*source.netcdf, *source.coordinates.time)) {
    if (time && !index_of.emplace(*time, index).second)
      throw InputError("{} has {} twice; keep one", source.path, iso(*time));
    ++index;
  }
  SceneStack stack = by_position(source);
  stack.count = times.size();
  stack.read = [index_of, times, read = stack.read](size_t scene) { return read(index_of.at(times[scene])); };
  return stack;
}

PairedFiles by_coordinates(const Source& forecast, const Source& observed) {
  const std::vector<double> longitudes = read_degrees(*observed.netcdf, *observed.coordinates.longitude);
  const double middle = longitudes[longitudes.size() / 2];
  const Box world{90, -90, middle - 180, middle + 180};
  const auto forecasts = fields_by_time(forecast, world);
  const auto observations = fields_by_time(observed, world);
  const std::vector<Time> times = common_times(forecast, observed);
  const Grid& one = forecasts.begin()->second.front().source->cut->grid;
  const Grid& other = observations.begin()->second.front().source->cut->grid;
  if (one.shape() != other.shape() || !one.covers(other.bounds()) || !other.covers(one.bounds())) {
    throw InputError("{} ({} on {}) and {} ({} on {}) are on different grids; regrid one", forecast.path,
                     one.shape(), one.bounds().describe(), observed.path, other.shape(),
                     other.bounds().describe());
  }
  return {by_time(forecast, forecasts, times), by_time(observed, observations, times), times};
}

/// Where both files name their axes, position must not contradict them.
void check_same_axes(const Source& forecast, const Source& observed) {
  if (forecast.npy || observed.npy) return;
  const auto ends_in_longitude = [](const Source& source) {
    return !source.has_grid() ||
           source.coordinates.longitude->dimensions[0] == source.data->dimensions.back();
  };
  bool same = ends_in_longitude(forecast) == ends_in_longitude(observed) &&
              forecast.data->dimensions.back() != *std::prev(observed.data->dimensions.end(), 2);
  for (const auto axis : {&Coordinates::latitude, &Coordinates::longitude}) {
    if (!forecast.has_grid() || !observed.has_grid()) break;
    same &= std::ranges::equal(read_degrees(*forecast.netcdf, *(forecast.coordinates.*axis)),
                               read_degrees(*observed.netcdf, *(observed.coordinates.*axis)),
                               [](double a, double b) { return std::abs(a - b) <= kSamePlace; });
  }
  if (!same)
    throw InputError("{} and {} have different, reversed or swapped axes; put them on one grid",
                     forecast.path, observed.path);
}

}  // namespace

PairedFiles pair_files(const fs::path& forecast_path, const fs::path& observed_path,
                       const std::string& variable, const std::string& quantity) {
  std::vector<std::string> preferred{variable.empty() ? quantity : variable};
  if (preferred.front().empty()) preferred = {"tbb", "rain"};
  const Source forecast = open_source(forecast_path, preferred);
  const Source observed = open_source(observed_path, preferred);

  const auto is_named = [&](const Source& source) {
    return source.data != nullptr && source.data->name == variable;
  };
  if (!variable.empty() && !is_named(forecast) && !is_named(observed))
    throw InputError("--variable: neither file has '{}'", variable);
  const bool timed = forecast.has_times() && observed.has_times();
  if (timed && forecast.has_grid() && observed.has_grid()) return by_coordinates(forecast, observed);
  const auto scene_shape = [](const Source& source) {
    return Shape(source.shape().end() - 2, source.shape().end());
  };
  if (scene_shape(forecast) != scene_shape(observed) ||
      (!timed && by_position(forecast).count != by_position(observed).count)) {
    throw InputError("{} has the shape {} and {} has {}; they must match", forecast_path, forecast.shape(),
                     observed_path, observed.shape());
  }
  check_same_axes(forecast, observed);
  if (!timed) return {by_position(forecast), by_position(observed)};
  const std::vector<Time> times = common_times(forecast, observed);
  return {by_time_alone(forecast, times), by_time_alone(observed, times), times};
}

}  // namespace dart
