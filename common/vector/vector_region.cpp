#include "common/vector/vector_region.h"

#include <algorithm>
#include <cmath>

#include "common/core/error.h"
#include "common/vector/shapes.h"

namespace dart {

Box bounds_of_vector_file(const fs::path& path) {
  std::vector<OGREnvelope> parts;
  OGREnvelope all;
  for (const MapShape& shape : read_shapes(path, "region.path")) {
    for (const auto& part : shape.parts) {
      part->getEnvelope(&parts.emplace_back());
      all.Merge(parts.back());
    }
  }
  if (parts.empty() || all.MinY == all.MaxY || all.MinX == all.MaxX)
    throw InputError("region.path: {} holds no area", path);
  // The box is what the widest gap in longitude leaves.
  std::ranges::sort(parts, {}, &OGREnvelope::MinX);
  Box box{.north = all.MaxY, .south = all.MinY, .west = all.MinX, .east = all.MaxX};
  for (double reached = all.MaxX - 360; const OGREnvelope& part : parts) {
    if (reached + 360 - part.MinX < box.east - box.west - kSamePlace) {
      box.west = part.MinX;
      box.east = reached + 360;
    }
    reached = std::max(reached, part.MaxX);
  }
  return box;
}

bool lies_within(const Box& inner, const Box& outer) {
  const Box reach = outer.widened(kSamePlace);
  const double turn = 360 * std::round((outer.west + outer.east - inner.west - inner.east) / 720);
  return inner.south >= reach.south && inner.north <= reach.north && inner.west + turn >= reach.west &&
         inner.east + turn <= reach.east;
}

Box on_steps(const Box& box, double step) {
  const auto down = [=](double value) { return tidy_degrees(std::floor(value / step + 1e-6) * step); };
  const double turn = down(box.west) < -180 ? 360 : 0;
  const double pole = down(90);
  return {.north = std::min(0 - down(-box.north), pole),
          .south = std::max(down(box.south), -pole),
          .west = down(box.west + turn),
          .east = 0 - down(-box.east - turn)};
}

}  // namespace dart
