#include "common/hsd/imager.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "common/arrays/array.h"

namespace dart {
namespace {

constexpr double kRadians = std::numbers::pi / 180;
constexpr double kFactorScale = 65536;  // a factor is pixels per degree of scan angle, times this

struct Fault {
  Time start;
  Time end;
};

using namespace std::chrono_literals;
using std::chrono::sys_days;

/// Of Himawari-9's imager. Himawari-8 stood in during the second.
constexpr std::array kFaults{Fault{sys_days{2024y / 11 / 10} + 19h, sys_days{2024y / 11 / 11} + 9h},
                             Fault{sys_days{2025y / 10 / 11} + 15h + 30min, sys_days{2025y / 11 / 26} + 5h}};

}  // namespace

std::optional<ImagePoint> Projection::to_image(GroundPoint point) const {
  const double flattening = (pole_km * pole_km) / (equator_km * equator_km);
  const double geocentric = std::atan(flattening * std::tan(point.latitude * kRadians));
  const double cos_latitude = std::cos(geocentric);
  const double radius = pole_km / std::sqrt(1 - (1 - flattening) * cos_latitude * cos_latitude);
  const double east = (point.longitude - sub_longitude) * kRadians;

  // From the satellite to the point: towards the Earth's centre, west and north.
  const double r1 = orbit_km - radius * cos_latitude * std::cos(east);
  const double r2 = -radius * cos_latitude * std::sin(east);
  const double r3 = radius * std::sin(geocentric);
  if (r1 * (r1 - orbit_km) + r2 * r2 + r3 * r3 > 0) return std::nullopt;
  const double x = std::atan2(-r2, r1) / kRadians;
  const double y = std::asin(-r3 / std::sqrt(r1 * r1 + r2 * r2 + r3 * r3)) / kRadians;
  return ImagePoint{column_offset + x * column_factor / kFactorScale,
                    line_offset + y * line_factor / kFactorScale};
}

std::optional<GroundPoint> Projection::to_ground(ImagePoint point) const {
  const double x = (point.column - column_offset) * kFactorScale / column_factor * kRadians;
  const double y = (point.line - line_offset) * kFactorScale / line_factor * kRadians;
  const double stretch = (equator_km * equator_km) / (pole_km * pole_km);

  // Where the line of sight meets the ellipsoid: the nearer root of a quadratic in its length.
  const double k = std::pow(std::cos(y), 2) + stretch * std::pow(std::sin(y), 2);
  const double a = orbit_km * std::cos(x) * std::cos(y);
  const double discriminant = a * a - k * (orbit_km * orbit_km - equator_km * equator_km);
  if (discriminant < 0) return std::nullopt;
  const double length = (a - std::sqrt(discriminant)) / k;
  const double s1 = orbit_km - length * std::cos(x) * std::cos(y);
  const double s2 = length * std::sin(x) * std::cos(y);
  const double s3 = -length * std::sin(y);
  return GroundPoint{std::atan(stretch * s3 / std::hypot(s1, s2)) / kRadians,
                     sub_longitude + std::atan2(s2, s1) / kRadians};
}

double Calibration::kelvin(uint16_t count) const {
  const double radiance = (gain * count + offset) * 1e6;  // per metre of wavelength
  if (count == error_count || count == outside_count || radiance <= 0) return kUndefined;
  const double wavelength = wavelength_um * 1e-6;
  const double effective =
      (planck * light_speed / (boltzmann * wavelength)) /
      std::log1p(2 * planck * light_speed * light_speed / (std::pow(wavelength, 5) * radiance));
  return c0 + c1 * effective + c2 * effective * effective;
}

int likely_satellite(Time time) {
  constexpr Time kHandover = std::chrono::sys_days{std::chrono::year{2022} / 12 / 13} + std::chrono::hours{5};
  // On the whole of a fault's first and last days, since its hours are not known exactly.
  const auto day = [](Time within) { return std::chrono::floor<std::chrono::days>(within); };
  const bool near_fault = std::ranges::any_of(kFaults, [&](const Fault& fault) {
    return day(time) >= day(fault.start) && day(time) <= day(fault.end);
  });
  return time < kHandover || near_fault ? 8 : 9;
}

bool was_faulty(int satellite, Time time) {
  return satellite == 9 && std::ranges::any_of(kFaults, [&](const Fault& fault) {
           return time >= fault.start && time < fault.end;
         });
}

int likely_segment_count(Time time) {
  constexpr Time kSegmentsSince =
      std::chrono::sys_days{std::chrono::year{2019} / 12 / 9} + std::chrono::minutes{18 * 60 + 10};
  return time < kSegmentsSince ? 1 : kDiskSegments;
}

std::string bucket_name(int satellite) { return fmt::format("noaa-himawari{}", satellite); }

std::string full_disk_prefix(int satellite, Time time, int band) {
  const Civil at = civil(time);
  return fmt::format("AHI-L1b-FLDK/{}/{:02}/{:02}/{:02}{:02}/HS_H{:02}_{}_B{:02}_FLDK_R20_S", at.year,
                     at.month, at.day, at.hour, at.minute, satellite, stamp(time), band);
}

}  // namespace dart
