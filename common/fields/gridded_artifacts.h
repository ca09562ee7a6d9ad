#pragma once

#include <string>
#include <vector>

#include "common/arrays/grid.h"
#include "common/core/file.h"
#include "common/core/time.h"

// The two NetCDF artifacts, era5/YYYY-MM.nc and himawari/STAMP.nc, each written and read here.
namespace dart {

struct Predictor {
  std::string name;
  std::string units;
  std::string long_name;
  Array values;  ///< (time, latitude, longitude)
};

struct Era5Month {
  Grid grid;
  std::vector<Time> times;
  std::vector<bool> preliminary;  ///< for each time
  std::vector<Predictor> predictors;
  std::string comment;
  size_t members = 1;  ///< with more, an axis after time
};

struct Scene {
  Grid grid;
  Time time;
  int band = 0;
  std::string platform;  ///< empty where the source does not say
  std::string comment;
  Array kelvin;  ///< (latitude, longitude)

  [[nodiscard]] double missing_share() const;
};

std::string netcdf_bytes(const Era5Month& month);
std::string netcdf_bytes(const Scene& scene);

/// Without the predictors' values.
Era5Month read_era5_outline(const fs::path& path);

/// The named predictors at one of the month's times: (C, h, w), or (members, C, h, w).
Array read_era5_step(const fs::path& path, const std::vector<std::string>& names, size_t step);

Scene read_scene(const fs::path& path);

}  // namespace dart
