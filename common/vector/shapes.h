#pragma once

#include <ogr_geometry.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/core/file.h"

namespace dart {

struct MapShape {
  std::unique_ptr<OGRGeometry>
      geometry;  ///< in degrees of longitude and latitude, if the file names its projection
  std::map<std::string, std::string> attributes;
  std::string layer;
};

/// Every feature of a vector file ; each must have a geometry. Messages start with the name of the `setting`.
std::vector<MapShape> read_shapes(const fs::path& path, std::string_view setting);

}  // namespace dart
