#include "common/vector/vector_region.h"

#include <cmath>

#include "common/core/error.h"
#include "common/vector/shapes.h"

namespace dart {
namespace {

/// Bounds with longitudes taken from -180 to 180, and from 0 to 360. The narrower is the true one.
class Bounds : public OGRDefaultConstGeometryVisitor {
 public:
  using OGRDefaultConstGeometryVisitor::visit;

  void visit(const OGRPoint* point) override {
    if (point->IsEmpty() != 0) return;
    const double eastwards = point->getX() - 360 * std::floor(point->getX() / 360);
    from_date_line_.Merge(eastwards > 180 ? eastwards - 360 : eastwards, point->getY());
    from_greenwich_.Merge(eastwards, point->getY());
  }

  [[nodiscard]] const OGREnvelope& narrower() const {
    const auto width = [](const OGREnvelope& envelope) { return envelope.MaxX - envelope.MinX; };
    return width(from_greenwich_) < width(from_date_line_) - kSamePlace ? from_greenwich_ : from_date_line_;
  }

 private:
  OGREnvelope from_date_line_;
  OGREnvelope from_greenwich_;
};

}  // namespace

Box bounds_of_vector_file(const fs::path& path, double step) {
  Bounds bounds;
  for (const MapShape& shape : read_shapes(path, "region.path"))
    std::as_const(*shape.geometry).accept(&bounds);
  const OGREnvelope& box = bounds.narrower();
  if (box.IsInit() == 0 || box.MinY == box.MaxY || box.MinX == box.MaxX) {
    throw InputError("region.path: {} holds no area", path);
  }
  if (box.MinY < -90 || box.MaxY > 90) {
    throw InputError("region.path: {} is not in longitude and latitude, and names no projection", path);
  }
  const auto down = [=](double value) { return tidy_degrees(std::floor(value / step + 1e-6) * step); };
  return {.north = 0 - down(-box.MaxY),
          .south = down(box.MinY),
          .west = down(box.MinX),
          .east = 0 - down(-box.MaxX)};
}

}  // namespace dart
