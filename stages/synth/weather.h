#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/arrays/grid.h"
#include "common/core/time.h"

namespace dart {

/// Made-up weather at one time. Storms grow where the air rises and is moist, so the predictors say where
/// they are; their single cells are noise that no model can know.
class Weather {
 public:
  Weather(uint64_t seed, Time time, const Box& region);

  /// `quantity` is t, r, w, viwve or viwvn, in ERA5's units.
  [[nodiscard]] float field(std::string_view quantity, double level_hpa, double latitude,
                            double longitude) const;

  [[nodiscard]] double brightness_k(double latitude, double longitude) const;

 private:
  struct System {
    double latitude;
    double longitude;
    double radius;  ///< degrees
    double strength;
  };

  [[nodiscard]] double lift(double latitude, double longitude) const;

  uint64_t key_;
  std::vector<System> systems_;
};

/// Smooth noise from -1 to 1, with features one unit across.
double smooth_noise(uint64_t key, double x, double y);

}  // namespace dart
