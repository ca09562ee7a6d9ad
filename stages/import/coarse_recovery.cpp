#include "stages/import/coarse_recovery.h"

#include <Eigen/Cholesky>

#include "common/core/error.h"

namespace dart {
namespace {

using Map = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::MatrixXd left_inverse(const Array& weights) {
  const Eigen::MatrixXd matrix =
      Eigen::Map<const Map>(weights.values.data(), weights.shape[0], weights.shape[1]).cast<double>();
  const Eigen::LDLT<Eigen::MatrixXd> normal(matrix.transpose() * matrix);
  if (normal.vectorD().minCoeff() < 1e-6)
    throw InputError("region.step is too coarse for the 0.25 degree fields to be recovered");
  return normal.solve(matrix.transpose());
}

}  // namespace

CoarseRecovery::CoarseRecovery(const Grid& coarse, const Grid& target)
    : interpolator_(coarse, target),
      rows_(left_inverse(interpolator_.row_matrix())),
      columns_(left_inverse(interpolator_.column_matrix())) {}

double CoarseRecovery::recover(std::span<const float> field, std::span<float> coarse) const {
  const Eigen::Map<const Map> fine(field.data(), rows_.cols(), columns_.cols());
  if (!fine.allFinite()) {
    std::ranges::fill(coarse, kMissing);
    return 0;
  }
  Eigen::Map<Map>(coarse.data(), rows_.rows(), columns_.rows()) =
      (rows_ * (fine.cast<double>() * columns_.transpose())).cast<float>();
  Map again(fine.rows(), fine.cols());
  interpolator_.apply(coarse, std::span(again.data(), again.size()));
  // A nearly constant field is judged against its rounding.
  const double range = fine.maxCoeff() - fine.minCoeff() + 1e-3 * fine.cwiseAbs().maxCoeff();
  return range == 0 ? 0 : (again - fine).cwiseAbs().maxCoeff() / range;
}

}  // namespace dart
