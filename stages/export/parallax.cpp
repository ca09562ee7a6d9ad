#include "stages/export/parallax.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/hsd/imager.h"

namespace dart {
namespace {

constexpr double kRadians = std::numbers::pi / 180;
constexpr double kSurfaceK = 300;
constexpr double kLapseKPerKm = 6.5;
constexpr double kTropopauseKm = 17;

/// Where the line from the satellite through a cloud top meets the ellipsoid. Longitudes count from the
/// satellite's.
std::optional<GroundPoint> seen_place(GroundPoint under, double height_km) {
  const Projection earth;
  const double squeeze = earth.pole_km / earth.equator_km;
  const double latitude = under.latitude * kRadians;
  const double radius = earth.equator_km / std::hypot(std::cos(latitude), squeeze * std::sin(latitude));
  const double across = (radius + height_km) * std::cos(latitude);
  // With the polar axis stretched, so that the Earth is a sphere.
  const Eigen::Vector3d top(across * std::cos(under.longitude * kRadians),
                            across * std::sin(under.longitude * kRadians),
                            (radius * squeeze * squeeze + height_km) * std::sin(latitude) / squeeze);
  const Eigen::Vector3d sight = (top - Eigen::Vector3d(earth.orbit_km, 0, 0)).normalized();
  const double along = -top.dot(sight);
  const double discriminant = along * along - top.squaredNorm() + earth.equator_km * earth.equator_km;
  if (along < 0 || discriminant < 0) return std::nullopt;
  const Eigen::Vector3d seen = top + (along - std::sqrt(discriminant)) * sight;
  return GroundPoint{std::atan2(seen.z() / squeeze, seen.head<2>().norm()) / kRadians,
                     std::atan2(seen.y(), seen.x()) / kRadians};
}

}  // namespace

Parallax::Parallax(const Grid& grid, double satellite_longitude, double top_k) {
  const double height_km = std::clamp((kSurfaceK - top_k) / kLapseKPerKm, 0.0, kTropopauseKm);
  seen_at_.reserve(element_count(grid.shape()));
  for (const double latitude : grid.latitudes) {
    for (const double longitude : grid.longitudes) {
      const double east = std::remainder(longitude - satellite_longitude, 360);
      const auto seen = seen_place({latitude, east}, height_km);
      const auto row = seen ? nearest_node(grid.latitudes, seen->latitude) : std::nullopt;
      const auto column =
          seen ? nearest_node(grid.longitudes, longitude + seen->longitude - east) : std::nullopt;
      seen_at_.push_back(row && column ? static_cast<int>(*row * grid.longitudes.size() + *column) : -1);
    }
  }
}

void Parallax::to_ground(std::span<const float> seen, std::span<float> ground) const {
  std::ranges::transform(seen_at_, ground.begin(),
                         [&](int pixel) { return pixel < 0 ? kMissing : seen[pixel]; });
}

}  // namespace dart
