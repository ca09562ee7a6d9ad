#include "stages/verify/scored_file.h"

#include <ranges>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_candidates.h"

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

const NetcdfVariable& choose_variable(const NetcdfFile& file, const std::vector<std::string>& preferred) {
  std::vector<const NetcdfVariable*> chosen;
  const auto choose = [&](const auto& matches) {
    if (!chosen.empty()) return;
    for (const NetcdfVariable& variable : file.variables()) {
      if (matches(variable)) chosen.push_back(&variable);
    }
  };
  for (const std::string& name : preferred) {
    choose([&](const NetcdfVariable& one) { return "/" + one.path() == name || one.path() == name; });
    choose([&](const NetcdfVariable& one) { return one.name == name; });
  }
  choose([](const NetcdfVariable& one) { return !one.name.ends_with("_members") && stated_quantity(one); });
  size_t rank = 2;
  for (const NetcdfVariable& one : file.variables()) {
    if (!is_auxiliary(file, one)) rank = std::max(rank, one.shape.size());
  }
  choose([&](const NetcdfVariable& one) { return one.shape.size() == rank && !is_auxiliary(file, one); });
  if (chosen.size() != 1) {
    throw InputError("{} has {} gridded variables ({}); name one with --variable", file.origin(),
                     chosen.size(), fmt::join(chosen | std::views::transform(&NetcdfVariable::path), ", "));
  }
  return *chosen.front();
}

/// In (N, M, H, W) the second axis holds members, unless it says that it holds something else.
bool may_hold_members(const NetcdfFile& file, const NetcdfVariable& data, size_t axis) {
  const NetcdfVariable* coordinate = file.resolve(data.dimensions[axis], data);
  return data.shape.size() == 4 && axis == 1 &&
         (coordinate == nullptr || !coordinate->attributes.texts.contains("units")) &&
         !mentions(lower(data.dimensions[axis]),
                   "lead step time hour lev height depth band channel quantile percentile");
}

}  // namespace

ScoredFile::ScoredFile(const fs::path& path, Role role, const std::string& variable,
                       const std::string& quantity)
    : path(path) {
  if (is_netcdf(file_start(path)) || has_netcdf_name(path)) {
    netcdf = open_netcdf(path);
    data = &choose_variable(*netcdf, quantity.empty() ? std::vector<std::string>{variable, "tbb", "rain"}
                                                      : std::vector{variable, quantity});
    const NetcdfVariable* members = netcdf->resolve(data->name + "_members", *data);
    if (role == Role::kForecast && data->name != variable && members != nullptr &&
        members->shape.size() == data->shape.size() + 1)
      data = members;
  } else {
    npy = std::make_shared<const NpyFile>(path);
  }
  if (shape().size() < 2 || (npy && shape().size() > 4) || std::ranges::contains(shape(), 0)) {
    throw InputError(
        "{} has the shape {}; give (scenes, rows, columns), (scenes, members, rows, columns) or one scene",
        path, shape());
  }
  axes = {shape().size() - 2, shape().size() - 1};
  if (netcdf) {
    coordinates = find_coordinates(*netcdf, *data);
    if (role == Role::kForecast) check_lead_is_known();
    choose_axes();
  }
  check_size();
  if (netcdf) list_scenes();
}

size_t ScoredFile::scene_count() const {
  if (netcdf) return scenes.size();
  return shape().size() > 2 ? shape()[0] : 1;
}

/// cfgrib marks the `time` of an analysis as the start of a run, so only a start of another name is a sign.
void ScoredFile::check_lead_is_known() const {
  const NetcdfVariable* run = coordinates.run;
  if (run == nullptr || run != coordinates.time || coordinates.is_at_start || run->name == "time") return;
  throw InputError(
      "{}: '{}' is the start of a forecast, and '{}' has no lead time; add a lead_time or a valid_time", path,
      run->name, data->name);
}

void ScoredFile::check_size() const {
  double scene_total = 1;
  double members = 1;
  for (size_t axis = 0; axis < shape().size(); ++axis) {
    const bool is_members =
        npy ? shape().size() == 4 && axis == 1 : data->dimensions[axis] == coordinates.member_dimension;
    if (axis != axes.row && axis != axes.column)
      (is_members ? members : scene_total) *= static_cast<double>(shape()[axis]);
  }
  const double pixels = static_cast<double>(shape()[axes.row]) * static_cast<double>(shape()[axes.column]);
  if (members > kMostMembers || (members > 1 && members * pixels > 4 * kMostPixels)) {
    throw InputError("{}: its shape {} is over the limit of {} members, or of {:.0f} values in a scene", path,
                     shape(), kMostMembers, 4 * kMostPixels);
  }
  if (pixels > kMostPixels || scene_total > kMostScenes) {
    throw InputError("{}: its shape {} is over the limit of {} scenes of {:.0f} pixels", path, shape(),
                     kMostScenes, kMostPixels);
  }
}

void ScoredFile::choose_axes() {
  std::vector<size_t> unlabelled;
  for (size_t axis = 0; axis < data->shape.size(); ++axis) {
    const std::string& dimension = data->dimensions[axis];
    const auto has_it = [&](const NetcdfVariable* coordinate) {
      return coordinate != nullptr && std::ranges::contains(coordinate->dimensions, dimension);
    };
    if (dimension != coordinates.member_dimension &&
        std::ranges::none_of(
            std::array{coordinates.time, coordinates.run, coordinates.lead, coordinates.level}, has_it))
      unlabelled.push_back(axis);
  }
  if (const auto placed = MapAxes::of(*data, coordinates)) {
    axes = *placed;
  } else if (unlabelled.size() >= 2) {
    axes = {unlabelled.end()[-2], unlabelled.back()};
  }
  for (const size_t axis : unlabelled) {
    if (axis != axes.row && axis != axes.column && coordinates.member_dimension.empty() &&
        may_hold_members(*netcdf, *data, axis) &&
        (coordinates.latitude == nullptr || !coordinates.has_times()))
      coordinates.member_dimension = data->dimensions[axis];
  }
}

void ScoredFile::list_scenes() {
  const MapLabels labels(*netcdf, *data, coordinates, axes);
  source = {.origin = path, .variable = data->name, .statistic_origin = labels.statistic_origin()};
  // Without times, one axis may count the scenes.
  const std::vector<size_t> unlabelled = labels.unlabelled_axes();
  if (unlabelled.size() > (coordinates.has_times() ? 0 : 1)) labels.refuse_unlabelled(unlabelled.back());

  std::map<int64_t, size_t> place_of;
  std::set<std::pair<size_t, std::optional<int>>> seen;
  labels.each([&](const FieldKey& key, const Shape& start) {
    const int64_t label = key.time             ? key.time->time_since_epoch().count()
                          : unlabelled.empty() ? 0
                                               : static_cast<int64_t>(start[unlabelled[0]]);
    const auto [place, is_new] = place_of.try_emplace(label, scenes.size());
    Scene& scene = is_new ? scenes.emplace_back(key) : scenes[place->second];
    if (key.level_hpa != scenes.front().key.level_hpa)
      throw InputError("{} has several levels; select one value of '{}'", path, coordinates.level->name);
    if (!seen.emplace(place->second, key.member).second) {
      const std::string when = key.time ? iso(*key.time) : "a scene";
      if (key.preliminary != scene.key.preliminary)
        throw InputError("{} has {} for two values of 'expver'; merge them, or select one", path, when);
      if (key.run == scene.key.run) throw InputError("{} has {} twice; keep one", path, when);
      throw InputError("{} has forecasts for {} from several runs; select one {}", path, when,
                       coordinates.lead != nullptr ? fmt::format("value of '{}'", coordinates.lead->name)
                                                   : "run, or one lead time or step");
    }
    scene.members.push_back(start);
  });
  if (scenes.empty()) throw InputError("{}: every time of '{}' is a fill value", path, data->name);
  for (const Scene& scene : scenes) {
    if (scene.members.size() != scenes.front().members.size())
      throw InputError(
          "{} has {} members at one time and {} at another; keep the times that all members have", path,
          scenes.front().members.size(), scene.members.size());
  }
  refuse_unbounded_totals(source,
                          scenes | std::views::transform(&Scene::key) | std::ranges::to<std::vector>());
}

SceneStack ScoredFile::stack() && {
  const size_t count = scene_count();
  if (npy) {
    const size_t members = shape().size() == 4 ? shape()[1] : 1;
    const Shape scene_shape(shape().end() - (members > 1 ? 3 : 2), shape().end());
    const auto read = [npy = npy, scene_shape](size_t scene) {
      Array maps(scene_shape);
      npy->read(scene * maps.values.size(), maps.values);
      return maps;
    };
    return {count, members, read, path};
  }
  const auto file = std::make_shared<const ScoredFile>(std::move(*this));
  const auto read = [file](size_t scene) {
    const std::vector<Shape>& members = file->scenes[scene].members;
    Array maps = read_map(*file->netcdf, *file->data, file->axes, file->cut, members.front());
    maps.values.reserve(members.size() * maps.values.size());
    for (const Shape& start : std::span(members).subspan(1))
      maps.values.append_range(read_map(*file->netcdf, *file->data, file->axes, file->cut, start).values);
    if (members.size() > 1) maps.shape.insert(maps.shape.begin(), members.size());
    return maps;
  };
  return {count,
          file->scenes.front().members.size(),
          read,
          file->path,
          file->data->attributes.text("units"),
          file->netcdf->attributes().text("comment"),
          stated_quantity(*file->data)};
}

}  // namespace dart
