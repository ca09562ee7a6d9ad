#pragma once

#include <Eigen/Core>

#include "common/arrays/grid.h"

namespace dart {

/// Undoes bilinear interpolation, by least squares.
class CoarseRecovery {
 public:
  CoarseRecovery(const Grid& coarse, const Grid& target);

  /// (H, W) to (h, w). Returns the largest misfit as a share of the field's range, which is tiny if it was so
  /// interpolated. A field with a missing value gives missing values, and 0.
  double recover(std::span<const float> field, std::span<float> coarse) const;

 private:
  Interpolator interpolator_;
  Eigen::MatrixXd rows_;     ///< (h, H)
  Eigen::MatrixXd columns_;  ///< (w, W)
};

}  // namespace dart
