#include "stages/synth/weather.h"

#include <cmath>

#include "common/core/random.h"

namespace dart {

double smooth_noise(uint64_t key, double x, double y) {
  const auto ease = [](double t) { return t * t * (3 - 2 * t); };
  const double left = std::floor(x);
  const double top = std::floor(y);
  const auto corner = [&](int right, int down) {
    return 2 * uniform_draw(key + 100003 * (static_cast<int64_t>(left) + right) + static_cast<int64_t>(top) +
                            down) -
           1;
  };
  const double across = ease(x - left);
  const double upper = corner(0, 0) * (1 - across) + corner(1, 0) * across;
  const double lower = corner(0, 1) * (1 - across) + corner(1, 1) * across;
  return upper + (lower - upper) * ease(y - top);
}

Weather::Weather(uint64_t seed, Time time, const Box& region)
    : key_(hash_of(seed, time.time_since_epoch().count())) {
  const double size = std::sqrt((region.north - region.south) * (region.east - region.west));
  for (uint64_t system = 0; system < key_ % 5; ++system) {
    const auto draw = [&](int what, double least, double most) {
      return std::lerp(least, most, uniform_draw(key_, system, what));
    };
    systems_.push_back({draw(0, region.south, region.north), draw(1, region.west, region.east),
                        size * draw(2, 0.1, 0.28), draw(3, 0.5, 1.3)});
  }
}

double Weather::lift(double latitude, double longitude) const {
  double sum = 0;
  for (const System& system : systems_) {
    const double north = (latitude - system.latitude) / system.radius;
    const double east = (longitude - system.longitude) / system.radius;
    sum += system.strength * std::exp(-north * north - east * east);
  }
  return sum;
}

float Weather::field(std::string_view quantity, double level_hpa, double latitude, double longitude) const {
  const double rising = lift(latitude, longitude);
  const double noise = smooth_noise(hash_of(key_, hash_text(quantity), std::lround(level_hpa)),
                                    longitude / 1.5, latitude / 1.5);
  double value = 250 + 200 * rising + 150 * noise;  // a vapour flux
  if (quantity == "t")
    value = 300 * std::pow(level_hpa / 1000, 0.165) + (level_hpa < 600 ? 1.2 : -1.5) * rising + noise;
  if (quantity == "r") value = 50 + 38 * std::tanh(1.5 * rising) + 12 * noise;
  if (quantity == "w") value = 0.05 - 0.9 * rising + 0.2 * noise;
  return static_cast<float>(value);
}

double Weather::brightness_k(double latitude, double longitude) const {
  const auto noise = [&](uint64_t layer, double degrees) {
    return smooth_noise(key_ ^ (layer << 48U), longitude / degrees, latitude / degrees);
  };
  const double cells = 0.5 * noise(1, 0.9) + 0.3 * noise(2, 0.35) + 0.12 * noise(3, 0.12);
  const double depth = std::max(0.0, lift(latitude, longitude) * (1 + 1.3 * cells) + 0.25 * cells);
  return 243 - 52 * depth * depth / (0.5 + depth * depth) - 5 * cells;
}

}  // namespace dart
