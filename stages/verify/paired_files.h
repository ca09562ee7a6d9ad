#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/arrays/array.h"
#include "common/arrays/target.h"
#include "common/core/file.h"
#include "common/core/time.h"

namespace dart {

/// A file's scenes, each (H, W) or (M, H, W) for an ensemble, and read when asked for, from any
/// thread.
struct SceneStack {
  size_t count = 0;
  size_t members = 1;
  std::function<Array(size_t)> read;
  fs::path path;
  std::string units;  ///< empty if it states none
  std::string comment;
  std::optional<Target> quantity;  ///< as our own files state it
};

struct PairedFiles {
  SceneStack forecast;
  SceneStack observed;
  std::vector<Time> times;  ///< in order; empty if either file has none
};

/// Opens NPY or NetCDF files so that their scenes correspond: by time and place where both have coordinates,
/// and by position otherwise. `variable` may be empty. Without it, one that is named for the `quantity`, or
/// for a preset, is preferred.
PairedFiles pair_files(const fs::path& forecast, const fs::path& observed, const std::string& variable,
                       const std::string& quantity);

}  // namespace dart
