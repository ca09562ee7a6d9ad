#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/arrays/array.h"

namespace dart {

using Colour = std::array<uint8_t, 3>;

/// Colours for values, in equal steps that each include their upper end.
struct Palette {
  struct Stop {
    double value;
    Colour colour;
  };

  /// Blends between the stops, which rise.
  static Palette blended(std::string units, const std::vector<Stop>& stops, size_t steps);

  /// Grey above the threshold, and ever brighter colour below it. Lightness changes evenly, so it reads
  /// without hue too.
  static Palette kelvin(double threshold_k);

  /// From white at `from` to dark blue at `to`, in either direction.
  static Palette sequential(std::string units, double from, double to);

  /// For 0 to 3: neither, false alarm, miss and hit.
  static Palette outcomes();

  /// (H, W) as the data: address of a PNG.
  [[nodiscard]] std::string picture(std::span<const float> values, const Shape& shape) const;

  std::string units;
  double low = 0;
  double high = 1;
  std::vector<Colour> colours;
  std::vector<std::string> names;  ///< of each colour, where they are categories
  std::string missing = "No value";
};

constexpr Colour kMissingColour{226, 205, 170};

}  // namespace dart
