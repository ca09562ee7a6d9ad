#pragma once

#include "common/arrays/grid.h"

namespace dart {

/// Moves maps of cloud tops from where a geostationary satellite sees them to the ground beneath.
class Parallax {
 public:
  /// For tops as high as a tropical atmosphere is this cold.
  Parallax(const Grid& grid, double satellite_longitude, double top_k);

  /// Missing where the cloud above a place would be seen outside the grid. No peak is lost, though
  /// it be a single pixel.
  void to_ground(std::span<const float> seen, std::span<float> ground) const;

  [[nodiscard]] bool sees_any() const;

 private:
  int columns_;
  std::vector<int> seen_at_;  ///< each place's pixel; -1 outside

  /// The view is stretched, so some pixels are the nearest to no place. Each is here with the place beneath
  /// it.
  std::vector<std::pair<int, int>> skipped_;
};

}  // namespace dart
