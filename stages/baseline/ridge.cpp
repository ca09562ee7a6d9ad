#include <Eigen/Dense>
#include <algorithm>
#include <cmath>
#include <ranges>

#include "common/classical/features.h"
#include "common/classical/whole_map.h"
#include "common/core/parallel.h"
#include "stages/baseline/methods.h"

// Ridge regression from the whole coarse map to each pixel. One decomposition serves all pixels and
// penalties.
namespace dart {
namespace {

using Eigen::Index;

/// Each scene's whole map, standardised by channel: (features, scenes).
Eigen::MatrixXf read_features(const TrainingSet& set) {
  Eigen::MatrixXf features(set.channels.size() * element_count(whole_map_shape(set.grids.coarse)),
                           set.times.size());
  parallel_for(set.times.size(), set.threads, [&](size_t scene) {
    const Array map = whole_map(standardised(set.inputs(scene), set.card), set.grids.coarse);
    features.col(static_cast<Index>(scene)) =
        Eigen::Map<const Eigen::VectorXf>(map.values.data(), features.rows());
  });
  return features;
}

/// Of the standardised target's departures from each pixel's mean. A missing pixel counts as that mean.
struct TargetSums {
  Eigen::VectorXf means;
  Eigen::MatrixXf products;  ///< with each column of the scores: (pixels, components)
  double squares = 0;
};

TargetSums sum_targets(const TrainingSet& set, const Eigen::MatrixXf& scores) {
  constexpr Index kBatch = 128;   // scenes
  constexpr Index kStrip = 1024;  // pixels
  const auto pixels = static_cast<Index>(element_count(set.grids.target.shape()));
  const auto each_batch = [&](const auto& use) {
    for (Index first = 0; first < scores.rows(); first += kBatch) {
      Eigen::ArrayXXf batch(pixels, std::min(kBatch, scores.rows() - first));
      parallel_for(batch.cols(), set.threads, [&](size_t index) {
        const Array target = set.target(first + index);
        batch.col(static_cast<Index>(index)) =
            (Eigen::Map<const Eigen::ArrayXf>(target.values.data(), pixels) -
             static_cast<float>(set.card.target_mean)) /
            static_cast<float>(set.card.target_std);
      });
      use(first, batch);
    }
  };
  Eigen::ArrayXd totals = Eigen::ArrayXd::Zero(pixels);
  Eigen::ArrayXd counts = totals;
  each_batch([&](Index, const Eigen::ArrayXXf& batch) {
    for (const auto& scene : batch.colwise()) {
      totals += scene.isNaN().select(0, scene).cast<double>();
      counts += (!scene.isNaN()).cast<double>();
    }
  });
  TargetSums sums{(totals / counts.max(1)).cast<float>(), Eigen::MatrixXf::Zero(pixels, scores.cols())};
  each_batch([&](Index first, Eigen::ArrayXXf& batch) {
    batch = batch.isNaN().select(0, batch.colwise() - sums.means.array());
    sums.squares += batch.square().colwise().sum().cast<double>().sum();
    parallel_for((pixels + kStrip - 1) / kStrip, set.threads, [&](size_t strip) {
      const Index top = static_cast<Index>(strip) * kStrip;
      const Index rows = std::min(kStrip, pixels - top);
      sums.products.middleRows(top, rows).noalias() +=
          batch.matrix().middleRows(top, rows) * scores.middleRows(first, batch.cols());
    });
  });
  return sums;
}

Array array_of(const Eigen::MatrixXf& matrix, const Shape& shape) {
  Array array(shape);
  std::ranges::copy(matrix.reshaped(), array.values.begin());
  return array;
}

}  // namespace

Fit fit_ridge(const TrainingSet& set) {
  constexpr double kMostWeights = 2.5e8;
  const Shape shape = set.grids.target.shape();
  const Shape blocks = whole_map_shape(set.grids.coarse);
  const size_t count = set.channels.size() * element_count(blocks);
  if (static_cast<double>(count * element_count(shape)) > kMostWeights) {
    throw InputError(
        "models.{}: {} inputs for each of {} pixels are over the limit of {:.0f} weights; give it fewer "
        "inputs, or use mos",
        set.settings.entry, count, element_count(shape), kMostWeights);
  }
  Eigen::MatrixXf features = read_features(set);
  const Eigen::VectorXf centre = features.rowwise().mean();
  features.colwise() -= centre;
  const auto scenes = static_cast<double>(features.cols());
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(features.rows(), features.rows());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(features.cast<double>());
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> axes(gram);
  const Eigen::MatrixXf components = axes.eigenvectors().cast<float>();
  const Eigen::ArrayXd spreads = axes.eigenvalues().array().max(0);
  const TargetSums sums = sum_targets(set, features.transpose() * components);

  // Generalised cross-validation, which needs no held-out scene.
  const Eigen::ArrayXd powers = sums.products.colwise().squaredNorm().transpose().cast<double>();
  const double penalty = std::ranges::min(set.settings.ridge_penalties, {}, [&](double tried) {
    const Eigen::ArrayXd damped = spreads + scenes * tried;
    const double residual = sums.squares - (powers * (2 * damped - spreads) / damped.square()).sum();
    const double freedom = scenes - 1 - (spreads / damped).sum();
    return freedom < 1 ? HUGE_VAL : residual / (freedom * freedom);
  });
  const Eigen::VectorXf inverses = (1 / (spreads + scenes * penalty)).cast<float>();
  const Eigen::MatrixXf slopes = sums.products * (inverses.asDiagonal() * components.transpose());
  return {{{"intercept", array_of(sums.means - slopes * centre, shape)},
           {"slopes", array_of(slopes, {set.channels.size(), blocks[0], blocks[1], shape[0], shape[1]})}},
          {{"penalty", penalty}}};
}

}  // namespace dart
