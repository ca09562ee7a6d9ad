#pragma once

#include <ogr_geometry.h>

#include <memory>
#include <vector>

namespace dart {

/// Points, lines and polygons in degrees. Each has longitudes without a jump, so they may pass 180, and its
/// western end lies from -180 to 180.
using ShapeParts = std::vector<std::unique_ptr<OGRGeometry>>;

/// Every edge takes the shorter way round the Earth. `to_degrees` is null for a shape that names no
/// projection. Empty if the shape is, or if a vertex does not convert.
ShapeParts parts_in_degrees(const OGRGeometry& shape, OGRCoordinateTransformation* to_degrees);

}  // namespace dart
