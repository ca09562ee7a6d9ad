// The expected values were read by satpy, xarray and cfgrib.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include "common/fields/gridded_artifacts.h"
#include "common/scores/contingency.h"
#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

using Catch::Matchers::WithinAbs;

struct RealFiles : Sandbox {
  RealFiles() {
    if (test_data().empty()) SKIP("DART_TEST_DATA is not set");
    fs::create_directory_symlink(test_data(), *this / "data");
  }
};

float value_at(const Grid& grid, std::span<const float> map, double latitude, double longitude) {
  return map[nearest_node(grid.latitudes, latitude).value() * grid.longitudes.size() +
             nearest_node(grid.longitudes, longitude).value()];
}

struct FieldCase {
  const char* file;
  const char* time;
  double latitude;
  double longitude;
  const char* variable;
  double value;
  const char* more = "";
};

}  // namespace

TEST_CASE_METHOD(RealFiles, "Real HSD scenes give satpy's values") {
  const auto check = [&](const char* time, const char* yaml, std::array<double, 3> summary,
                         std::array<double, 3> point) {
    study({time}, yaml);
    must({"dart-himawari"});
    const Scene scene = read_scene(*this / "work/himawari" / (stamp(parse_time(time)) + ".nc"));
    const std::vector<float>& kelvin = scene.map.values;
    CHECK_THAT(std::ranges::min(kelvin), WithinAbs(summary[0], 1e-3));
    CHECK_THAT(std::accumulate(kelvin.begin(), kelvin.end(), 0.0) / static_cast<double>(kelvin.size()),
               WithinAbs(summary[1], 1e-3));
    CHECK_THAT(std::ranges::max(kelvin), WithinAbs(summary[2], 1e-3));
    CHECK_THAT(value_at(scene.grid, kelvin, point[0], point[1]), WithinAbs(point[2], 1e-3));
    return event_share(kelvin, 220, {});
  };
  check("2015-01-25T02:30",
        "region: {north: 35, south: 28, west: 130, east: 135}\nhimawari: {path: data/himawari}",
        {221.686, 234.683, 242.545}, {32, 132.5, 231.960});
  const double cold =
      check("2016-07-06T08:00",
            "region: {north: 23, south: 17, west: 125, east: 130}\nhimawari: {path: data/himawari, band: 13}",
            {188.682, 218.805, 286.811}, {20, 127.5, 192.668});
  CHECK_THAT(cold, WithinAbs(0.5428, 1e-4));
}

TEST_CASE_METHOD(RealFiles, "Real HSD files that cannot serve are refused") {
  study({"2021-10-05T16:20"}, "himawari: {path: data/himawari/cut-short}");
  CHECK(run({"dart-himawari"}) == Refusal{{"HS_H08_20211005_1620_B01", "band 1"}});
  write("HS_H08_20211005_1620_B08_FLDK_R20_S0310.DAT.bz2",
        read("data/himawari/cut-short/HS_H08_20211005_1620_B01_FLDK_R10_S0210.DAT.bz2"));
  CHECK(run({"dart-himawari", "--set", "himawari.path=HS_*"}) == Refusal{{"S0310", "cut short"}});
  study({"2015-01-25T02:30"}, "himawari: {path: data/himawari}");
  CHECK(run({"dart-himawari"}) == Refusal{{"outside", "JP02"}});
  CHECK(run({"dart-himawari", "--set", "region={west: 0, east: 5}"}) == Refusal{{"off the disk"}});
}

TEST_CASE_METHOD(RealFiles, "A real ARTMIP catalog gives its events") {
  write("pipeline.yaml", "catalog: {path: data/catalogs/artmip-2017.nc}");
  must({"dart-catalog"});
  CHECK(read("work/events/events.txt") == "2017-06-11T18:00:00\n2017-06-12T00:00:00\n");
  must({"dart-catalog", "--set", "period.every_hours=3"});
  CHECK(read("work/events/events.txt") == "2017-06-11T18:00:00\n2017-06-11T21:00:00\n2017-06-12T00:00:00\n");
}

TEST_CASE_METHOD(RealFiles, "Real ERA5 and forecast files give xarray's and cfgrib's values") {
  const FieldCase field = GENERATE(values<FieldCase>({
      {"era5/legacy-vapour-flux.nc", "2010-01-01T00:00", 41, -73, "ivt", 186.308},
      {"era5/legacy-levels.nc", "2021-02-15T12:00", 42, 30, "rh700", 88.122},
      {"era5/legacy-levels.nc", "2021-02-15T12:00", 42, 30, "t850", 262.898},
      {"era5/legacy-omega.nc", "2006-01-20T00:00", -12.29, 130.99, "w500", -0.21438},
      {"era5/legacy-expver.nc", "2023-10-01T00:00", 43.5, 12.5, "t2m", 290.129},
      {"era5/cds-levels.nc", "2026-01-15T06:00", -7.5, 110.5, "t500", 268.099},
      {"era5/cds-bangladesh-wind.nc", "2025-05-24T03:00", 23.5, 90.5, "u10", -2.1952},
      {"era5/levels-west.grib", "2021-06-01T00:00", 65, -19, "t500", 249.156},
      {"era5/members.grib", "2017-01-01T12:00", 24, 90, "t500", 259.197, "member: 3"},
      {"forecasts/ifs-levels.grib", "2024-06-03T18:00", 20, 90, "rh700", 60.741, "run: 2024-06-03T12:00"},
      {"forecasts/gfs-20110110-12z-f120.grib2", "2011-01-15T12:00", 22.5, 90, "t500", 264.3},
      {"forecasts/gfs-20110110-12z-f120.grib2", "2011-01-15T12:00", 22.5, 90, "rh700", 21.0},
      {"forecasts/gfs-20110110-12z-f120.grib2", "2011-01-15T12:00", 22.5, 90, "w500", -0.11},
  }));
  INFO(field.file << " " << field.variable);
  study({field.time}, fmt::format("region: {{north: {}, south: {}, west: {}, east: {}}}\nera5: {{path: "
                                  "data/{}, variables: [{}], {}}}",
                                  field.latitude + 0.1, field.latitude, field.longitude,
                                  field.longitude + 0.1, field.file, field.variable, field.more));
  REQUIRE(run({"dart-era5"}) == 0);
  const fs::path path = *this / "work/era5" / (month_of(parse_time(field.time)) + ".nc");
  const Era5Month month = read_era5_outline(path);
  CHECK_THAT(
      value_at(month.grid, read_era5_step(path, {field.variable}, 0).values, field.latitude, field.longitude),
      WithinAbs(field.value, 1e-3));
  const std::string file = field.file;
  if (file.starts_with("era5/") && file != "era5/cds-levels.nc") {
    CHECK(month.preliminary.at(0) ==
          (file == "era5/legacy-expver.nc" || file == "era5/cds-bangladesh-wind.nc"));
  }
}

TEST_CASE_METHOD(RealFiles, "An ensemble file needs a choice of member") {
  study({"2017-01-01T12:00"}, "era5: {path: data/era5/members.grib, variables: [t500]}");
  CHECK(run({"dart-era5"}) == Refusal{{"members.grib", "era5.member"}});
}

TEST_CASE_METHOD(RealFiles, "DART on the coarse grid learns the cloud tiles") {
  fs::create_directory_symlink(test_data() / "cloud-tiles", *this / "cloud-tiles");
  fs::copy_file(DART_SOURCE_DIR "/docs/examples/cloud-tiles.yaml", *this / "pipeline.yaml");
  must({"dart-run", "--set", "workdir=work"});
  const auto scores = csv("work/scores/dart-coarse/scores.csv");
  CHECK(pooled_score(scores, "calibrated", "csi") >= 0.24);
  CHECK_THAT(pooled_score(scores, "calibrated", "bias"), WithinAbs(1.025, 0.225));
  CHECK(json("work/models/dart-coarse/model.json")["parameters"] == 680'390);
  CHECK(read("work/report/index.html").contains("Not ERA5: derived from infrared imagery"));
}

}  // namespace dart::test
