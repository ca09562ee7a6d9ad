#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "common/core/time.h"

// The geometry and radiometry of Himawari's imager, after JMA's Himawari Standard Data guide.
namespace dart {

constexpr int kDiskPixels = 5500;  ///< lines and columns of a 2 km full disk
constexpr int kDiskSegments = 10;

/// Stands in a header's "processing centre" field when the data are made up.
constexpr std::string_view kSyntheticCentre = "SYNTHETIC";
constexpr std::string_view kSyntheticNote =
    "These data are synthetic: a score on them is not forecast skill.";

/// From 1, with whole numbers at pixel centres, counted over the whole image in every segment.
struct ImagePoint {
  double column;
  double line;
};

struct GroundPoint {
  double latitude;
  double longitude;
};

/// The geostationary projection (header block 3). The defaults are those of a 2 km full disk.
struct Projection {
  double sub_longitude = 140.7;
  double column_factor = 20466275;
  double line_factor = 20466275;
  double column_offset = 2750.5;
  double line_offset = 2750.5;
  double orbit_km = 42164;
  double equator_km = 6378.137;
  double pole_km = 6356.7523;

  /// Nothing for a point behind the limb.
  [[nodiscard]] std::optional<ImagePoint> to_image(GroundPoint point) const;

  /// Nothing for a pixel that sees space.
  [[nodiscard]] std::optional<GroundPoint> to_ground(ImagePoint point) const;

  bool operator==(const Projection&) const = default;
};

/// Counts to brightness temperature (header block 5, bands 7 to 16).
struct Calibration {
  double wavelength_um = 0;
  uint16_t error_count = 65535;
  uint16_t outside_count = 65534;
  double gain = 0;  ///< W/m2/sr/um per count
  double offset = 0;
  double c0 = 0;  ///< from effective to brightness temperature
  double c1 = 1;
  double c2 = 0;
  double light_speed = 299792458;
  double planck = 6.62606957e-34;
  double boltzmann = 1.3806488e-23;

  /// NaN for the two fill counts, and where the radiance is not positive.
  [[nodiscard]] double kelvin(uint16_t count) const;
};

/// The satellite (8 or 9) to prefer at a time. Only a first guess: each has stood in for the other.
int likely_satellite(Time time);

/// Whether the satellite's infrared images of this time are known to be wrong.
bool was_faulty(int satellite, Time time);

/// How many files a full disk of this time comes in. Also only a guess: a bucket may hold either layout.
int likely_segment_count(Time time);

/// noaa-himawari8 or noaa-himawari9.
std::string bucket_name(int satellite);

/// A full-disk file's key in its bucket, up to the segment numbers: AHI-L1b-FLDK/.../HS_H08_..._R20_S
std::string full_disk_prefix(int satellite, Time time, int band);

}  // namespace dart
