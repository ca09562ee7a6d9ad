#include "stages/export/parallax.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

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

Parallax::Parallax(const Grid& grid, double satellite_longitude, double top_k)
    : columns_(static_cast<int>(grid.longitudes.size())) {
  const double height_km = std::clamp((kSurfaceK - top_k) / kLapseKPerKm, 0.0, kTropopauseKm);
  const auto seen_from = [&](GroundPoint under) {
    const double east = std::remainder(under.longitude - satellite_longitude, 360);
    return seen_place({under.latitude, east}, height_km).transform([&](GroundPoint seen) {
      return GroundPoint{seen.latitude, under.longitude + seen.longitude - east};
    });
  };
  const auto pixel_at = [&](std::optional<GroundPoint> point) {
    const auto row = point ? nearest_node(grid.latitudes, point->latitude) : std::nullopt;
    const auto column = point ? nearest_node(grid.longitudes, point->longitude) : std::nullopt;
    return row && column ? static_cast<int>(*row * grid.longitudes.size() + *column) : -1;
  };
  const auto place_of = [&](size_t pixel) {
    return GroundPoint{grid.latitudes[pixel / grid.longitudes.size()],
                       grid.longitudes[pixel % grid.longitudes.size()]};
  };
  seen_at_.resize(element_count(grid.shape()));
  std::vector<bool> taken(seen_at_.size());
  for (size_t place = 0; place < seen_at_.size(); ++place) {
    seen_at_[place] = pixel_at(seen_from(place_of(place)));
    if (seen_at_[place] >= 0) taken[seen_at_[place]] = true;
  }
  for (size_t pixel = 0; pixel < taken.size(); ++pixel) {
    if (taken[pixel]) continue;
    // The shift varies slowly, so a few corrections find the place that it starts from.
    constexpr int kCorrections = 4;
    const GroundPoint wanted = place_of(pixel);
    std::optional<GroundPoint> under = wanted;
    for (int round = 0; round < kCorrections && under; ++round) {
      under = seen_from(*under).transform([&](GroundPoint seen) {
        return GroundPoint{under->latitude + wanted.latitude - seen.latitude,
                           under->longitude + wanted.longitude - seen.longitude};
      });
    }
    if (const int place = pixel_at(under); place >= 0) skipped_.emplace_back(static_cast<int>(pixel), place);
  }
}

void Parallax::to_ground(std::span<const float> seen, std::span<float> ground) const {
  std::ranges::transform(seen_at_, ground.begin(),
                         [&](int pixel) { return pixel < 0 ? kMissing : seen[pixel]; });
  const auto is_shown_near = [&](int place, float value) {
    const int rows = static_cast<int>(seen_at_.size()) / columns_;
    const auto around = [](int at, int size) {
      return std::views::iota(std::max(at - 1, 0), std::min(at + 2, size));
    };
    for (const int row : around(place / columns_, rows)) {
      for (const int column : around(place % columns_, columns_)) {
        const int pixel = seen_at_[row * columns_ + column];
        if (pixel >= 0 && seen[pixel] >= value) return true;
      }
    }
    return false;
  };
  for (const auto& [pixel, place] : skipped_) {
    if (seen[pixel] > ground[place] && !is_shown_near(place, seen[pixel])) ground[place] = seen[pixel];
  }
}

bool Parallax::sees_any() const {
  return std::ranges::any_of(seen_at_, [](int pixel) { return pixel >= 0; });
}

}  // namespace dart
