#include "common/scores/logistic.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace dart {

Logistic Logistic::fit(const Array& features, const std::vector<double>& events,
                       const std::vector<double>& cases) {
  constexpr int kMostSteps = 100;
  constexpr double kRidge = 0.01;  // keeps the weights finite where the classes separate
  const auto rows = static_cast<Eigen::Index>(features.shape[0]);
  const auto width = static_cast<Eigen::Index>(features.shape[1]);
  Eigen::MatrixXd design = Eigen::MatrixXd::Ones(rows, width + 1);
  design.rightCols(width) =
      Eigen::Map<const Eigen::MatrixXf>(features.values.data(), width, rows).transpose().cast<double>();
  const Eigen::Map<const Eigen::ArrayXd> happened(events.data(), rows);
  const Eigen::Map<const Eigen::ArrayXd> tried(cases.data(), rows);

  // Newton's method, with steps held short enough not to overshoot.
  Eigen::VectorXd weights = Eigen::VectorXd::Zero(width + 1);
  for (int step = 0; step < kMostSteps; ++step) {
    const Eigen::ArrayXd chance = 1 / (1 + (-design * weights).array().exp());
    Eigen::MatrixXd curvature =
        design.transpose() * (tried * chance * (1 - chance)).matrix().asDiagonal() * design;
    curvature.diagonal().array() += kRidge;
    const Eigen::VectorXd change =
        curvature.llt().solve(design.transpose() * (happened - tried * chance).matrix() - kRidge * weights);
    weights += change / std::max(change.norm(), 1.0);
    if (change.norm() < 1e-7) break;
  }
  return {{weights.begin(), weights.end()}};
}

float Logistic::probability(std::span<const float> features) const {
  const double logit = std::inner_product(features.begin(), features.end(), weights.begin() + 1, weights[0]);
  return 1 / (1 + std::exp(static_cast<float>(-logit)));
}

}  // namespace dart
