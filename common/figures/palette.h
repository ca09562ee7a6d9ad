#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/arrays/target.h"
#include "common/core/file.h"

namespace dart {

using Colour = std::array<uint8_t, 3>;

/// Colours for values: in equal steps that each include their upper end, or between `edges`.
struct Palette {
  struct Stop {
    double value;
    Colour colour;
  };

  /// Blends between the stops, which rise.
  static Palette blended(std::string units, const std::vector<Stop>& stops, size_t steps);

  /// For maps of a quantity, with the strongest colour at the event's end. Brightness temperature and rain
  /// have scales of their own, and any other is spread over what was observed where this quantile map was
  /// fitted.
  static Palette of(const Target& target, double threshold, const fs::path& quantile_map);

  /// From white at `from` to dark blue at `to`, in either direction.
  static Palette sequential(std::string units, double from, double to);

  /// For 0 to 3: neither, false alarm, miss and hit.
  static Palette outcomes();

  /// (H, W) as the data: address of a PNG.
  [[nodiscard]] std::string picture(std::span<const float> values, const Shape& shape, Colour no_value) const;

  std::string units;
  double low = 0;
  double high = 1;
  std::vector<Colour> colours;
  std::vector<std::string> names;  ///< of each colour, where they are categories
  std::string missing = "No value";
  std::vector<double> edges;  ///< between the colours, rising, where the steps are not equal
  bool edge_goes_up = true;   ///< a value on an edge has the colour above it
};

}  // namespace dart
