#pragma once

#include "common/arrays/grid.h"

namespace dart {

/// Moves maps of cloud tops from where a geostationary satellite sees them to the ground beneath.
class Parallax {
 public:
  /// For tops as high as a tropical atmosphere is this cold.
  Parallax(const Grid& grid, double satellite_longitude, double top_k);

  /// Missing where the cloud above a place would be seen outside the grid.
  void to_ground(std::span<const float> seen, std::span<float> ground) const;

 private:
  std::vector<int> seen_at_;  ///< each place's pixel; -1 outside
};

}  // namespace dart
