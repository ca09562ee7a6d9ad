#include "common/fields/gridded_artifacts.h"

#include <algorithm>
#include <cmath>

#include "common/core/json.h"
#include "common/fields/cf_times.h"
#include "common/netcdf/netcdf_writer.h"

namespace dart {
namespace {

constexpr int32_t kFinal = 1;  // ECMWF's expver
constexpr int32_t kPreliminary = 5;

NewNetcdf cf_file(const Grid& grid, const std::string& title, const std::string& comment) {
  NewNetcdf file;
  file.attributes = {
      {"Conventions", "CF-1.8"}, {"title", title}, {"comment", comment}, {"format_version", kFormatVersion}};
  file.add_grid(grid);
  return file;
}

int32_t minutes_of(Time time) { return static_cast<int32_t>(time.time_since_epoch().count() / 60); }

NewVariable time_variable(std::span<const int32_t> minutes, std::vector<std::string> dimensions) {
  return {
      "time",
      std::move(dimensions),
      minutes,
      {{"standard_name", "time"}, {"units", "minutes since 1970-01-01 00:00:00"}, {"calendar", "standard"}}};
}

NewVariable variable_of(const Predictor& predictor, const std::vector<std::string>& dimensions) {
  return {predictor.name,
          dimensions,
          std::span<const float>(predictor.values.values),
          {{"long_name", predictor.long_name},
           {"units", predictor.units},
           {"_FillValue", kMissing},
           {"static", predictor.is_static ? "true" : ""}}};
}

Grid grid_of(const NetcdfFile& file) {
  if (file.attributes().number("format_version", 0) > kFormatVersion) {
    throw InputError("{} was written by a later release; upgrade to read it", file.origin());
  }
  return {file.read_coordinate(file.variable("latitude")), file.read_coordinate(file.variable("longitude"))};
}

std::vector<Time> times_of(const NetcdfFile& file) {
  std::vector<Time> times;
  for (const auto& time : read_times(file, file.variable("time"))) times.push_back(time.value_or(Time{}));
  return times;
}

}  // namespace

size_t Scene::missing_pixels() const {
  return std::ranges::count_if(map.values, [](float value) { return std::isnan(value); });
}

double Scene::missing_share(size_t masked) const {
  return dart::missing_share(missing_pixels(), masked, map.values.size());
}

double missing_share(size_t missing, size_t masked, size_t pixels) {
  return missing == pixels ? 1 : static_cast<double>(missing - masked) / static_cast<double>(pixels - masked);
}

void MaskFinder::add(const Array& map) {
  const std::scoped_lock lock(mutex_);
  seen_.resize(std::max(seen_.size(), map.values.size()));
  for (size_t pixel = 0; pixel < map.values.size(); ++pixel)
    seen_[pixel] |= std::isnan(map.values[pixel]) ? 0 : 1;
}

size_t MaskFinder::masked() const { return std::ranges::count(seen_, 0); }

std::string netcdf_bytes(const Era5Month& month) {
  std::vector<int32_t> minutes;
  std::vector<int32_t> versions;
  for (size_t step = 0; step < month.times.size(); ++step) {
    minutes.push_back(minutes_of(month.times[step]));
    versions.push_back(month.preliminary[step] ? kPreliminary : kFinal);
  }
  NewNetcdf file = cf_file(month.grid, "Predictors on the coarse grid", month.comment);
  file.attributes.push_back({"institution", month.producer});
  file.dimensions.emplace_back("time", minutes.size());
  file.variables.push_back(time_variable(minutes, {"time"}));
  file.variables.push_back({"expver",
                            {"time"},
                            std::span<const int32_t>(versions),
                            {{"long_name", "1 final, 5 preliminary (ERA5T)"}}});
  std::vector<std::string> dimensions{"time", "latitude", "longitude"};
  std::vector<int32_t> numbers(month.members);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (month.members > 1) {
    dimensions.insert(dimensions.begin() + 1, file.dimensions.emplace_back("member", month.members).first);
    file.variables.push_back(
        {"member", {"member"}, std::span<const int32_t>(numbers), {{"standard_name", "realization"}}});
  }
  for (const Predictor& predictor : month.predictors) {
    file.variables.push_back(variable_of(predictor, dimensions));
    file.variables.back().attributes.push_back({"coordinates", "expver"});
  }
  return file.classic_bytes();
}

std::string netcdf_bytes(const StaticFields& fields) {
  NewNetcdf file = cf_file(fields.grid, "Static predictors on the target grid", "");
  for (const Predictor& predictor : fields.predictors)
    file.variables.push_back(variable_of(predictor, {"latitude", "longitude"}));
  return file.classic_bytes();
}

std::string netcdf_bytes(const Scene& scene) {
  const std::vector<int32_t> minutes{minutes_of(scene.time)};
  const Target& quantity = scene.quantity;
  const bool of_band = scene.band != 0;
  NewNetcdf file = cf_file(
      scene.grid, of_band ? "Brightness temperature at the nearest pixel" : "Observations on the target grid",
      scene.comment);
  if (of_band) file.attributes.push_back({"band", scene.band});
  if (scene.period_minutes > 0) file.attributes.push_back({"period_minutes", scene.period_minutes});
  file.attributes.push_back({"platform", scene.platform});
  if (scene.satellite_longitude)
    file.attributes.push_back({"satellite_longitude", *scene.satellite_longitude});
  file.attributes.push_back({"institution", scene.producer});
  file.variables.push_back(time_variable(minutes, {}));
  file.variables.push_back({quantity.name,
                            {"latitude", "longitude"},
                            std::span<const float>(scene.map.values),
                            {{"standard_name", quantity.standard_name()},
                             {"units", quantity.units},
                             {"_FillValue", kMissing},
                             {"coordinates", "time"},
                             {"long_name", of_band ? "" : quantity.long_name()},
                             {"quantity", of_band ? "" : Json(quantity).dump()}}});
  return file.classic_bytes();
}

Era5Month read_era5_outline(const fs::path& path) {
  const NetcdfFile file(path);
  Era5Month month{grid_of(file), times_of(file), {}, {}, file.attributes().text("comment")};
  month.producer = file.attributes().text("institution");
  for (const double version : file.read_coordinate(file.variable("expver"))) {
    month.preliminary.push_back(version == kPreliminary);
  }
  for (const NetcdfVariable& variable : file.variables()) {
    if (variable.shape.size() != 3) continue;
    month.predictors.push_back({variable.name,
                                variable.attributes.text("units"),
                                variable.attributes.text("long_name"),
                                {},
                                variable.attributes.text("static") == "true"});
  }
  return month;
}

Array read_era5_step(const fs::path& path, const std::vector<std::string>& names, size_t step) {
  const auto file = open_netcdf(path);
  const size_t rows = element_count(file->variable("latitude").shape);
  const size_t columns = element_count(file->variable("longitude").shape);
  const NetcdfVariable* axis = file->find("member");
  const size_t members = axis == nullptr ? 1 : element_count(axis->shape);
  Array stack({members * names.size(), rows, columns});
  for (size_t map = 0; map < stack.shape[0]; ++map) {
    const NetcdfVariable& variable = file->variable(names[map % names.size()]);
    std::ranges::copy(axis == nullptr ? file->read<float>(variable, {step, 0, 0}, {1, rows, columns})
                                      : file->read<float>(variable, {step, map / names.size(), 0, 0},
                                                          {1, 1, rows, columns}),
                      stack.plane(map).begin());
  }
  if (axis != nullptr) stack.shape = {members, names.size(), rows, columns};
  return stack;
}

Array read_static_fields(const fs::path& path, const std::vector<std::string>& names, const Grid& grid) {
  const NetcdfFile file(path);
  if (grid_of(file) != grid) throw InputError("{} is not on the region's grid; rerun dart-era5", path);
  Array stack({names.size(), grid.latitudes.size(), grid.longitudes.size()});
  for (size_t map = 0; map < names.size(); ++map)
    std::ranges::copy(file.read<float>(file.variable(names[map]), {0, 0}, grid.shape()),
                      stack.plane(map).begin());
  return stack;
}

Scene read_scene(const fs::path& path) {
  const NetcdfFile file(path);
  const Attributes& attributes = file.attributes();
  Scene scene{grid_of(file),
              times_of(file).at(0),
              static_cast<int>(attributes.number("band", 0)),
              attributes.text("platform"),
              attributes.text("comment"),
              {}};
  if (const std::string stated = file.variables().back().attributes.text("quantity"); !stated.empty())
    scene.quantity = Json::parse(stated);
  scene.period_minutes = static_cast<int>(attributes.number("period_minutes", 0));
  if (attributes.numbers.contains("satellite_longitude"))
    scene.satellite_longitude = attributes.number("satellite_longitude", 0);
  scene.producer = attributes.text("institution");
  scene.map.shape = scene.grid.shape();
  scene.map.values = file.read<float>(file.variable(scene.quantity.name), {0, 0}, scene.map.shape);
  return scene;
}

}  // namespace dart
