#pragma once

#include <vector>

#include "common/fields/quantities.h"

// Which predictors do not change with time.
namespace dart {

/// Orography and the land mask, under any of their names.
bool is_invariant(const std::string& name);

/// Those two, and the predictors that the files hold without a time.
std::vector<std::string> find_static_names(const std::vector<fs::path>& files,
                                           const std::vector<std::string>& names);

/// GDAL calls its variable Band1, so the file's name must tell.
inline std::string static_name_of(const FieldSource& source) {
  return source.variable == "Band1" ? source.file.stem().string() : source.variable;
}

}  // namespace dart
