#include "stages/synth/netcdf_files.h"

#include <cmath>
#include <deque>
#include <map>

#include "common/hsd/imager.h"
#include "common/netcdf/netcdf_writer.h"

namespace dart {
namespace {

std::vector<float> values_of(const std::string& quantity, const CdsContent& content, uint64_t seed,
                             const Box& region) {
  std::vector<float> values;
  for (const Time time : content.times) {
    const Weather weather(seed, time, region);
    for (const double level : content.levels_hpa.empty() ? std::vector{0.0} : content.levels_hpa) {
      for (const double latitude : content.grid.latitudes) {
        for (const double longitude : content.grid.longitudes)
          values.push_back(weather.field(quantity, level, latitude, longitude));
      }
    }
  }
  return values;
}

}  // namespace

std::string cds_file(const CdsContent& content, uint64_t seed, const Box& region) {
  const std::map<std::string, std::string> units{
      {"t", "K"}, {"r", "%"}, {"w", "Pa s**-1"}, {"viwve", "kg m**-1 s**-1"}, {"viwvn", "kg m**-1 s**-1"}};
  const std::vector<int64_t> member{0};
  std::vector<int64_t> seconds;
  std::vector<const char*> versions;
  for (const Time time : content.times) {
    seconds.push_back(time.time_since_epoch().count());
    versions.push_back(time < content.preliminary_from ? "0001" : "0005");
  }
  NewNetcdf file{.dimensions = {{"valid_time", seconds.size()}},
                 .variables = {{"number", {}, std::span(member), {{"standard_name", "realization"}}},
                               {"valid_time",
                                {"valid_time"},
                                std::span<const int64_t>(seconds),
                                {{"standard_name", "time"},
                                 {"units", "seconds since 1970-01-01"},
                                 {"calendar", "proleptic_gregorian"}}},
                               {"expver", {"valid_time"}, std::span<const char* const>(versions), {}}},
                 .attributes = {{"Conventions", "CF-1.7"}, {"comment", std::string(kSyntheticNote)}}};
  if (!content.levels_hpa.empty()) {
    file.dimensions.emplace_back("pressure_level", content.levels_hpa.size());
    file.variables.push_back({"pressure_level",
                              {"pressure_level"},
                              std::span(content.levels_hpa),
                              {{"standard_name", "air_pressure"}, {"units", "hPa"}}});
  }
  file.add_grid(content.grid);
  std::vector<std::string> dimensions;
  Shape shape;
  for (const auto& [name, length] : file.dimensions) {
    dimensions.push_back(name);
    shape.push_back(length);
  }
  std::deque<std::vector<float>> values;
  for (const std::string& quantity : content.quantities) {
    file.variables.push_back(
        {quantity,
         dimensions,
         std::span<const float>(values.emplace_back(values_of(quantity, content, seed, region))),
         {{"_FillValue", kMissing}, {"units", units.at(quantity)}, {"coordinates", "number expver"}},
         shape});
  }
  return file.netcdf4_bytes();
}

std::string catalog_file(const std::set<Time>& events, const Box& region) {
  constexpr double kStep = 1.5;
  constexpr int16_t kNoRiver = -9999;
  constexpr Time kEpoch = std::chrono::sys_days{std::chrono::year{1900} / 1 / 1};
  const Grid grid = Grid::regular({90, -90, 0, 360 - kStep}, kStep);
  const Box near = region.widened(kStep);
  std::vector<int32_t> hours;
  std::vector<int16_t> rivers;
  for (Time time = *events.begin(); time <= *events.rbegin(); time += std::chrono::hours{6}) {
    hours.push_back(static_cast<int32_t>((time - kEpoch) / std::chrono::hours{1}));
    // Between events the river lies on the far side of the globe.
    const double west = near.west + (events.contains(time) ? 0 : 180);
    for (const double latitude : grid.latitudes) {
      for (const double longitude : grid.longitudes) {
        const bool inside = latitude >= near.south && latitude <= near.north &&
                            std::fmod(longitude - west + 720, 360) <= near.east - near.west;
        rivers.push_back(inside ? int16_t{1} : kNoRiver);
      }
    }
  }
  NewNetcdf file{.dimensions = {{"ens", 1}, {"time", hours.size()}, {"lev", 1}},
                 .variables = {{"time",
                                {"time"},
                                std::span<const int32_t>(hours),
                                {{"units", "hours since 1900-01-01 00:00:00"}}}},
                 .attributes = {{"comment", std::string(kSyntheticNote)}}};
  file.add_grid(grid, "lat", "lon");
  file.variables.push_back({"shapemap",
                            {"ens", "time", "lev", "lat", "lon"},
                            std::span<const int16_t>(rivers),
                            {{"_FillValue", kNoRiver}},
                            {1, 1, 1, grid.latitudes.size(), grid.longitudes.size()}});
  return file.netcdf4_bytes();
}

}  // namespace dart
