#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/arrays/array.h"
#include "common/core/file.h"

namespace dart {

/// A file's scenes, each (H, W) kelvin and read when asked for, from any thread.
struct SceneStack {
  std::vector<std::string> names;
  std::function<Array(size_t)> read;
  std::string comment;
};

struct PairedFiles {
  SceneStack forecast;
  SceneStack observed;
};

/// Opens NPY or NetCDF files so that their scenes correspond: by time and place where both have coordinates,
/// and by position otherwise. `variable` may be empty.
PairedFiles pair_files(const fs::path& forecast, const fs::path& observed, const std::string& variable);

}  // namespace dart
