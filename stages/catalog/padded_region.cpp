#include "stages/catalog/padded_region.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/dataset/attribution.h"
#include "common/vector/vector_region.h"

namespace dart {
namespace {

constexpr double kRadians = std::numbers::pi / 180;

/// Until they are read, the files of `observations` may hold anything that the settings do not rule out.
bool may_be_imagery(const Study& study) {
  const QuantitySettings& stated = study.observations.quantity;
  if (!study.observes() || stated.name == "tbb") return true;
  return stated.name.empty() && Target::from_units(stated.units).value_or(Target()).is_tbb();
}

/// How far from its place the highest cloud top is seen, in degrees of arc. No image has been read yet, so
/// the satellite is taken to lie as far off as one that is still of use.
double widest_parallax(const Box& shapes, bool may_be_himawari) {
  constexpr double kHighestTopKm = 17;
  constexpr double kKmInDegree = 111;
  constexpr double kEarthOverOrbit = 6378.0 / 42164;
  constexpr double kUsualArc = 64;  // from the point below the satellite
  constexpr double kWidestArc = 75;
  constexpr double kUsualOffset = 30;  // in longitude, which counts at high latitudes
  const double poleward = std::max(shapes.north, -shapes.south);
  const auto arc_at = [&](double offset) {
    return std::acos(std::cos(poleward * kRadians) * std::cos(offset * kRadians)) / kRadians;
  };
  double arc = std::max(kUsualArc, arc_at(kUsualOffset));
  const double to_himawari =
      std::max(arc_at(shapes.west - kHimawariLongitude), arc_at(shapes.east - kHimawariLongitude));
  if (may_be_himawari && to_himawari < 90) arc = std::max(arc, to_himawari);
  arc = std::min(arc, kWidestArc) * kRadians;
  return kHighestTopKm * std::sin(arc) / (std::cos(arc) - kEarthOverOrbit) / kKmInDegree;
}

}  // namespace

RegionSettings padded_region(const Study& study) {
  RegionSettings region = study.region;
  Box box = bounds_of_vector_file(region.path);
  if (region.margin || !may_be_imagery(study)) {
    box = box.widened(region.margin.value_or(0));
  } else {
    constexpr double kLeastCosine = 0.25;
    const double arc = widest_parallax(box, !study.observes());
    const double cosine = std::cos(std::max(box.north, -box.south) * kRadians);
    const double across = arc / std::max(cosine, kLeastCosine);
    box = {box.north + arc, box.south - arc, box.west - across, box.east + across};
  }
  region.box = on_steps(box, region.step);
  settle_region(region);
  return region;
}

}  // namespace dart
