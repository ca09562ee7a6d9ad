#include <Eigen/Cholesky>
#include <cmath>

#include "common/classical/bicubic.h"
#include "common/classical/features.h"
#include "common/core/parallel.h"
#include "common/core/vectorised.h"
#include "stages/baseline/methods.h"

// Least squares on bicubically interpolated predictors, from each pixel's sums of products.
namespace dart {
namespace {

constexpr size_t kBatch = 32;  // scenes; few enough for sums in float32
constexpr size_t kLanes = 8;

/// The sums for each pixel of the products of its terms: 1, each predictor, and the target. All are
/// standardised.
class Products {
 public:
  explicit Products(const TrainingSet& set)
      : terms_(set.channels.size() + 2),
        rows_(set.grids.target.shape()[0]),
        width_(set.grids.target.shape()[1]),
        sums_(rows_ * pairs() * width_),
        bicubic_(set.grids.coarse, set.grids.target) {
    for (size_t first = 0; first < set.times.size(); first += kBatch) {
      std::vector<Scene> scenes(std::min(kBatch, set.times.size() - first));
      parallel_for(scenes.size(), set.threads, [&](size_t index) {
        scenes[index] = {bicubic_.widened(standardised(set.inputs(first + index), set.card)),
                         set.target(first + index)};
      });
      parallel_for(rows_, set.threads, [&](size_t row) { add_row(scenes, set.card, row); });
    }
  }

  [[nodiscard]] Eigen::MatrixXd at(size_t pixel) const {
    Eigen::MatrixXd matrix(terms_, terms_);
    const double* sum = &sums_[pixel / width_ * pairs() * width_ + pixel % width_];
    for (size_t one = 0; one < terms_; ++one) {
      for (size_t other = 0; other <= one; ++other, sum += width_)
        matrix(one, other) = matrix(other, one) = *sum;
    }
    return matrix;
  }

 private:
  struct Scene {
    Array widened;
    Array observed;
  };

  [[nodiscard]] size_t pairs() const { return terms_ * (terms_ + 1) / 2; }

  DART_VECTORISED void add_row(const std::vector<Scene>& scenes, const ModelCard& card, size_t row) {
    // (term, scene, column), padded with zeros. A missing pixel has all its terms 0.
    const size_t padded = (width_ + 4 * kLanes - 1) / (4 * kLanes) * (4 * kLanes);
    const size_t stride = scenes.size() * padded;
    thread_local std::vector<float> scratch;
    scratch.resize(terms_ * stride);
    float* const terms = scratch.data();
    const auto mean = static_cast<float>(card.target_mean);
    const auto scale = static_cast<float>(1 / card.target_std);
    for (size_t scene = 0; scene < scenes.size(); ++scene) {
      const float* observed = &scenes[scene].observed.values[row * width_];
      float* present = terms + scene * padded;
      float* target = present + (terms_ - 1) * stride;
      int missing = 0;
      for (size_t column = 0; column < width_; ++column) {
        missing += std::isnan(observed[column]) ? 1 : 0;
        present[column] = std::isnan(observed[column]) ? 0 : 1;
        target[column] = std::isnan(observed[column]) ? 0 : (observed[column] - mean) * scale;
      }
      for (size_t term = 1; term + 1 < terms_; ++term) {
        const std::span values(present + term * stride, width_);
        bicubic_.row(scenes[scene].widened.plane(term - 1), row, values);
        for (size_t column = 0; missing > 0 && column < width_; ++column) values[column] *= present[column];
      }
    }
    for (size_t first = 0; first < width_; first += 4 * kLanes)
      add_columns(terms + first, stride, padded, row, first);
  }

  /// A strip of columns, whose terms stay in the cache and whose sums stay in registers.
  DART_VECTORISED void add_columns(const float* terms, size_t stride, size_t padded, size_t row,
                                   size_t first) {
    double* sums = &sums_[row * pairs() * width_ + first];
    const size_t count = std::min(4 * kLanes, width_ - first);
    for (size_t one = 0; one < terms_; ++one) {
      for (size_t other = 0; other <= one; ++other, sums += width_) {
        std::array<float, 4 * kLanes> strip{};
        for (size_t at = 0; at < stride; at += padded) {
#pragma GCC unroll 32
          for (size_t lane = 0; lane < strip.size(); ++lane)
            strip[lane] += terms[one * stride + at + lane] * terms[other * stride + at + lane];
        }
        for (size_t lane = 0; lane < count; ++lane) sums[lane] += strip[lane];
      }
    }
  }

  size_t terms_;
  size_t rows_;
  size_t width_;
  std::vector<double> sums_;  ///< (row, pair, column)
  Bicubic bicubic_;
};

/// The intercept and the slopes. A slight ridge settles predictors that are constant or collinear, and pixels
/// with no data.
Eigen::VectorXd solve(const Eigen::MatrixXd& products) {
  const Eigen::Index count = products.rows() - 1;
  Eigen::MatrixXd normal = products.topLeftCorner(count, count);
  normal.diagonal().array() += 1e-7 * (normal.trace() + 1);
  return normal.llt().solve(products.col(count).head(count));
}

Fit blank_fit(const TrainingSet& set) {
  const Shape shape = set.grids.target.shape();
  return {{{"intercept", Array(shape, 0)}, {"slopes", Array({set.channels.size(), shape[0], shape[1]}, 0)}}};
}

}  // namespace

Fit fit_mos(const TrainingSet& set) {
  const Products products(set);
  Fit fit = blank_fit(set);
  Array& intercept = fit.tensors["intercept"];
  Array& slopes = fit.tensors["slopes"];
  const size_t width = intercept.shape[1];
  parallel_for(intercept.shape[0], set.threads, [&](size_t row) {
    for (size_t pixel = row * width; pixel < (row + 1) * width; ++pixel) {
      const Eigen::VectorXf line = solve(products.at(pixel)).cast<float>();
      intercept.values[pixel] = line[0];
      for (size_t channel = 0; channel < set.channels.size(); ++channel)
        slopes.plane(channel)[pixel] = line[channel + 1];
    }
  });
  return fit;
}

Fit fit_bicubic(const TrainingSet& set) {
  const Products products(set);
  Fit fit = blank_fit(set);
  Eigen::MatrixXd pooled = products.at(0);
  for (size_t pixel = 1; pixel < fit.tensors["intercept"].values.size(); ++pixel)
    pooled += products.at(pixel);

  const Eigen::Index target = pooled.rows() - 1;
  double most_explained = -1;
  for (Eigen::Index term = 1; term < target; ++term) {
    const std::array<Eigen::Index, 3> used{0, term, target};
    const Eigen::VectorXd line = solve(pooled(used, used));
    const double explained = line[0] * pooled(0, target) + line[1] * pooled(term, target);
    if (explained <= most_explained) continue;
    most_explained = explained;
    fit = blank_fit(set);
    std::ranges::fill(fit.tensors["intercept"].values, static_cast<float>(line[0]));
    std::ranges::fill(fit.tensors["slopes"].plane(term - 1), static_cast<float>(line[1]));
    fit.choice["predictor"] = set.card.inputs[term - 1];
  }
  return fit;
}

}  // namespace dart
