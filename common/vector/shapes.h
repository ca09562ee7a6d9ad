#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/core/file.h"
#include "common/vector/date_line.h"

namespace dart {

struct MapShape {
  ShapeParts parts;
  std::map<std::string, std::string> attributes;
  std::string layer;
  size_t stored_vertices = 0;
};

/// Every feature of every layer of a vector file. One that cannot be read is refused, never left out.
/// Messages start with the name of the `setting`.
std::vector<MapShape> read_shapes(const fs::path& path, std::string_view setting);

/// The files that those are read from, such as a Shapefile's .dbf and .prj.
std::vector<fs::path> files_of_shapes(const fs::path& path, std::string_view setting);

}  // namespace dart
