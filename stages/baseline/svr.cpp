#include <svm.h>

#include <Eigen/Core>
#include <memory>

#include "common/core/parallel.h"
#include "stages/baseline/pixel_sample.h"

// Support vector regression with an RBF kernel, solved by LIBSVM.
namespace dart {
namespace {

constexpr size_t kFolds = 3;
constexpr size_t kEveryNthPixel = 5;

using Table = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Rows = std::vector<Eigen::Index>;

struct Candidate {
  double c = 0;
  double epsilon = 0;
  double gamma = 0;
};

struct Machine {
  Rows support;
  Eigen::VectorXf weights;
  float intercept = 0;
};

Machine solve(const Table& features, const Eigen::VectorXd& targets, const Rows& rows,
              const Candidate& candidate) {
  std::vector<svm_node> nodes;
  nodes.reserve(rows.size() * (features.cols() + 1));
  std::vector<svm_node*> starts;
  for (const Eigen::Index row : rows) {
    starts.push_back(nodes.data() + nodes.size());
    for (int column = 0; column < features.cols(); ++column)
      nodes.push_back({column + 1, features(row, column)});
    nodes.push_back({-1, 0});
  }
  Eigen::VectorXd wanted = targets(rows);
  const svm_problem problem{static_cast<int>(rows.size()), wanted.data(), starts.data()};
  const svm_parameter parameter{.svm_type = EPSILON_SVR,
                                .kernel_type = RBF,
                                .gamma = candidate.gamma,
                                .cache_size = 200,
                                .eps = 1e-3,
                                .C = candidate.c,
                                .p = candidate.epsilon,
                                .shrinking = 1};
  const auto release = [](svm_model* model) { svm_free_and_destroy_model(&model); };
  const std::unique_ptr<svm_model, decltype(release)> model(svm_train(&problem, &parameter));
  Machine machine{{},
                  Eigen::Map<Eigen::VectorXd>(model->sv_coef[0], model->l).cast<float>(),
                  static_cast<float>(-model->rho[0])};
  for (const int number : std::span(model->sv_indices, model->l)) machine.support.push_back(rows[number - 1]);
  return machine;
}

/// Folds are stretches of time, so that no fold is scored on a scene's neighbours.
double fold_error(const Table& features, const Eigen::VectorXd& targets, const Candidate& candidate,
                  size_t fold) {
  Rows kept;
  Rows held;
  for (Eigen::Index row = 0; row < features.rows(); ++row)
    (row * kFolds / features.rows() == fold ? held : kept).push_back(row);
  const Machine machine = solve(features, targets, kept, candidate);
  const Eigen::MatrixXf support = features(machine.support, Eigen::placeholders::all);
  double squares = 0;
  for (const Eigen::Index row : held) {
    const Eigen::ArrayXf distances = (support.rowwise() - features.row(row)).rowwise().squaredNorm();
    const double value =
        (-static_cast<float>(candidate.gamma) * distances).exp().matrix().dot(machine.weights) +
        machine.intercept;
    squares += (value - targets[row]) * (value - targets[row]);
  }
  return squares;
}

Candidate search(const Table& features, const Eigen::VectorXd& targets, const SvrSettings& svr, int threads) {
  const double variance = (features.array() - features.mean()).cast<double>().square().mean();
  const double usual_gamma = variance == 0 ? 1 : 1 / (static_cast<double>(features.cols()) * variance);
  std::vector<Candidate> candidates;
  for (const double c : svr.c) {
    for (const double epsilon : svr.epsilon) {
      for (const double gamma : svr.gamma)
        candidates.push_back({c, epsilon, gamma == 0 ? usual_gamma : gamma});
    }
  }
  if (candidates.size() == 1) return candidates.front();
  Eigen::MatrixXd errors(kFolds, candidates.size());
  parallel_for(errors.size(), threads, [&](size_t index) {
    errors(index % kFolds, index / kFolds) =
        fold_error(features, targets, candidates[index / kFolds], index % kFolds);
  });
  Eigen::Index best = 0;
  errors.colwise().sum().minCoeff(&best);
  return candidates[best];
}

}  // namespace

Fit fit_svr(const TrainingSet& set) {
  const SvrSettings& svr = set.settings.svr;
  const std::vector<Pixel> pixels =
      thinned(draw_pixels(set, 2 * svr.pixels, kEveryNthPixel), svr.pixels, 1, set.settings.seed);
  const Array table = features_of(set, pixels);
  const Table features = Eigen::Map<const Table>(table.values.data(), table.shape[0], table.shape[1]);
  Eigen::VectorXd targets(pixels.size());
  std::ranges::transform(pixels, targets.begin(), &Pixel::target);

  svm_set_print_string_function([](const char*) {});
  const Candidate best = search(features, targets, svr, set.threads);
  Rows all(pixels.size());
  std::iota(all.begin(), all.end(), 0);
  const Machine machine = solve(features, targets, all, best);
  if (machine.support.empty())
    throw InputError("svr.epsilon: every pixel lies within {:g} deviations of one value; lower it",
                     best.epsilon);

  Fit fit{{{"support", Array({machine.support.size(), table.shape[1]})},
           {"weights", Array({machine.support.size()})},
           {"intercept", Array({1}, machine.intercept)},
           {"gamma", Array({1}, static_cast<float>(best.gamma))}},
          {{"c", best.c}, {"epsilon", best.epsilon}, {"gamma", best.gamma}}};
  for (size_t index = 0; index < machine.support.size(); ++index)
    std::ranges::copy(table.plane(machine.support[index]), fit.tensors["support"].plane(index).begin());
  std::ranges::copy(machine.weights, fit.tensors["weights"].values.begin());
  return fit;
}

}  // namespace dart
