#include "common/vector/date_line.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "common/arrays/grid.h"

namespace dart {
namespace {

using Path = std::vector<OGRRawPoint>;

double eastwards(const OGRRawPoint& from, const OGRRawPoint& to) {
  return std::remainder(to.x - from.x, 360);
}

/// Without the jumps at the date line. A ring round a pole is closed through it.
Path unwrapped(const Path& path, bool is_ring) {
  Path smooth = path;
  bool has_whole_turn = false;
  for (size_t index = 1; index < path.size(); ++index) {
    smooth[index].x += 360 * std::round((smooth[index - 1].x - path[index].x) / 360);
    has_whole_turn |= std::abs(std::abs(path[index].x - path[index - 1].x) - 360) < kSamePlace;
  }
  const auto [west, east] = std::ranges::minmax(smooth | std::views::transform(&OGRRawPoint::x));
  const bool winds = is_ring && std::abs(smooth.back().x - smooth.front().x) > 180;
  // Drawn along the edges of a map of the world, like Antarctica or a band.
  if (has_whole_turn && (winds || east - west < kSamePlace)) return path;
  if (winds) {
    const double pole = std::copysign(90, smooth.front().y);
    smooth.append_range(Path{{smooth.back().x, pole}, {smooth.front().x, pole}, smooth.front()});
  }
  return smooth;
}

OGREnvelope envelope_of(const OGRGeometry& shape) {
  OGREnvelope envelope;
  shape.getEnvelope(&envelope);
  return envelope;
}

void turn(OGRSimpleCurve& curve, double degrees) {
  for (int index = 0; index < curve.getNumPoints(); ++index)
    curve.setPoint(index, curve.getX(index) + degrees, curve.getY(index));
}

double whole_turns_in(double longitude) { return 360 * std::floor((longitude + 180) / 360); }

class PartCollector : public OGRDefaultConstGeometryVisitor {
 public:
  explicit PartCollector(OGRCoordinateTransformation* to_degrees) : to_degrees_(to_degrees) {
    constexpr double kLongestEdgeMetres = 10'000;
    if (to_degrees != nullptr && to_degrees->GetSourceCS()->IsProjected() != 0)
      longest_edge_ = kLongestEdgeMetres / to_degrees->GetSourceCS()->GetLinearUnits();
  }

  using OGRDefaultConstGeometryVisitor::visit;

  void visit(const OGRPoint* point) override {
    if (point->IsEmpty() != 0) return;
    const OGRRawPoint place = vertex({point->getX(), point->getY()});
    parts_.push_back(std::make_unique<OGRPoint>(place.x - whole_turns_in(place.x), place.y));
  }

  void visit(const OGRLineString* line) override {
    if (line->IsEmpty() == 0) parts_.push_back(in_degrees<OGRLineString>(*line));
  }

  void visit(const OGRPolygon* polygon) override {
    OGRPolygon* outer = nullptr;
    for (const OGRLinearRing* stored : polygon) {
      if (stored->IsEmpty() != 0) continue;
      auto ring = in_degrees<OGRLinearRing>(*stored);
      // A Shapefile does not say which rings are holes, and GDAL guesses wrongly beside the date line.
      if (outer == nullptr) outer = holder_across_date_line(*ring, *stored);
      if (outer != nullptr) {
        const double offset = envelope_of(*ring).MinX < envelope_of(*outer).MinX - kSamePlace ? 360 : 0;
        turn(*ring, offset);
        if (envelope_of(*outer).Intersects(envelope_of(*ring)) != 0) {
          outer->addRing(std::move(ring));
          continue;
        }
        turn(*ring, -offset);
      }
      OGRPolygon* part = parts_.emplace_back(std::make_unique<OGRPolygon>())->toPolygon();
      part->addRing(std::move(ring));
      if (outer == nullptr) outer = part;
    }
  }

  ShapeParts take() { return converts_ ? std::move(parts_) : ShapeParts(); }

 private:
  /// The earlier polygon that surrounds a ring which was stored with a jump at the date line, or null.
  [[nodiscard]] OGRPolygon* holder_across_date_line(const OGRLinearRing& ring,
                                                    const OGRLinearRing& as_stored) const {
    const OGREnvelope stored = envelope_of(as_stored);
    if (envelope_of(ring).MaxX <= 180 || stored.MaxX - stored.MinX <= 180) return nullptr;
    for (const auto& part : parts_) {
      if (part->getDimension() == 2 &&
          std::ranges::all_of(std::views::iota(0, ring.getNumPoints()), [&](int index) {
            const OGRPoint point(ring.getX(index), ring.getY(index));
            const OGRLinearRing* rim = part->toPolygon()->getExteriorRing();
            return rim->isPointInRing(&point) != 0 && rim->isPointOnRingBoundary(&point) == 0;
          }))
        return part->toPolygon();
    }
    return nullptr;
  }

  std::optional<OGRRawPoint> converted(OGRRawPoint point) const {
    if (to_degrees_ != nullptr && to_degrees_->Transform(1, &point.x, &point.y) == 0) return std::nullopt;
    return std::isfinite(point.x) && std::isfinite(point.y) ? std::optional(point) : std::nullopt;
  }

  OGRRawPoint vertex(const OGRRawPoint& point) {
    const auto place = converted(point);
    converts_ &= place.has_value();
    return place.value_or(OGRRawPoint());
  }

  /// An edge is straight in its projection, so it gets more points. One that runs across the whole map is a
  /// jump at the map's own seam, and gets none.
  void add_bends(const OGRRawPoint& from, const OGRRawPoint& to, const OGRRawPoint& end, Path& path) const {
    constexpr double kMostPieces = 4000;
    const auto pieces = static_cast<int>(
        std::min(std::ceil(std::hypot(to.x - from.x, to.y - from.y) / longest_edge_), kMostPieces));
    Path bends;
    OGRRawPoint last = path.back();
    double travelled = 0;
    for (int piece = 1; piece < pieces; ++piece) {
      const double share = static_cast<double>(piece) / pieces;
      const auto bend = converted({std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)});
      if (!bend) return;
      travelled += eastwards(std::exchange(last, *bend), *bend);
      bends.push_back(*bend);
    }
    if (std::abs(travelled + eastwards(last, end)) <= 180) path.append_range(bends);
  }

  template <class Curve>
  std::unique_ptr<Curve> in_degrees(const Curve& curve) {
    constexpr bool kIsRing = std::is_same_v<Curve, OGRLinearRing>;
    Path stored(curve.getNumPoints());
    curve.getPoints(stored.data());
    if (kIsRing && curve.get_IsClosed() == 0) stored.push_back(stored.front());
    Path path;
    for (size_t index = 0; index < stored.size(); ++index) {
      const OGRRawPoint place = vertex(stored[index]);
      if (index > 0 && converts_ && longest_edge_ > 0)
        add_bends(stored[index - 1], stored[index], place, path);
      path.push_back(place);
    }
    path = unwrapped(path, kIsRing);
    auto result = std::make_unique<Curve>();
    result->setPoints(static_cast<int>(path.size()), path.data());
    turn(*result, -whole_turns_in(envelope_of(*result).MinX));
    return result;
  }

  OGRCoordinateTransformation* to_degrees_;
  double longest_edge_ = 0;  ///< in the projection's units; 0 for degrees
  bool converts_ = true;
  ShapeParts parts_;
};

}  // namespace

ShapeParts parts_in_degrees(const OGRGeometry& shape, OGRCoordinateTransformation* to_degrees) {
  PartCollector collector(to_degrees);
  const std::unique_ptr<const OGRGeometry> straight(shape.getLinearGeometry());
  if (straight) straight->accept(&collector);
  return collector.take();
}

}  // namespace dart
