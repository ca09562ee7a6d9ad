#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/core/json.h"

namespace dart {

/// A file as the JSON that its schema speaks of; see docs/artifacts.md. Throws if it cannot be read.
Json describe(const fs::path& file);

/// The least and greatest of the values that are present, as "min" and "max", for each map of a (C, H, W)
/// NPY.
Json ranges_by_channel(const fs::path& file);

/// How two files of one kind differ.
struct Difference {
  std::string text;
  std::optional<double> largest;  ///< between their numbers, if nothing else differs
};

Difference compare_files(const fs::path& first, const fs::path& second);

}  // namespace dart
