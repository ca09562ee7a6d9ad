#include <xgboost/c_api.h>

#include <cmath>
#include <memory>

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/core/random.h"
#include "stages/baseline/pixel_sample.h"

// A random forest, grown by XGBoost as one round of parallel trees with no shrinkage and no penalty.
namespace dart {
namespace {

constexpr size_t kTargetBins = 20;
constexpr int kTreesInGroup = 5;
constexpr double kBootstrapShare = 0.632;  // of the pixels, that a draw with replacement would hold

void check(int status) {
  if (status != 0) throw Error("XGBoost failed: {}", XGBGetLastError());
}

std::string array_interface(const std::vector<float>& values, const Shape& shape) {
  return Json{{"data", {reinterpret_cast<uintptr_t>(values.data()), true}},
              {"shape", shape},
              {"typestr", "<f4"},
              {"version", 3}}
      .dump();
}

/// Rows of threshold, feature and left child, each tree's root first. A leaf has its value, 0 and 0.
struct Trees {
  std::vector<float> nodes;
  std::vector<float> sizes;
};

void append_tree(const Json& tree, Trees& trees) {
  const Json& left = tree.at("left_children");
  const Json& right = tree.at("right_children");
  const Json& conditions = tree.at("split_conditions");
  const Json& features = tree.at("split_indices");
  // Breadth first, so that each right child follows its left.
  std::vector<int> order{0};
  for (size_t at = 0; at < order.size(); ++at) {
    const int node = order[at];
    const bool splits = left[node] >= 0;
    trees.nodes.insert(trees.nodes.end(),
                       {conditions[node].get<float>(), splits ? features[node].get<float>() : 0,
                        splits ? static_cast<float>(order.size()) : 0});
    if (splits) order.insert(order.end(), {left[node].get<int>(), right[node].get<int>()});
  }
  trees.sizes.push_back(static_cast<float>(order.size()));
}

/// On one thread and with its own seed, so that the trees do not depend on the number of threads.
Trees grow_group(const Array& features, const std::vector<float>& targets, const ModelSettings& settings,
                 int group) {
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromDense(array_interface(features.values, features.shape).c_str(),
                                 R"({"missing": NaN, "nthread": 1})", &matrix));
  const std::unique_ptr<void, decltype(&XGDMatrixFree)> own_matrix(matrix, XGDMatrixFree);
  check(XGDMatrixSetInfoFromInterface(matrix, "label", array_interface(targets, {targets.size()}).c_str()));
  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(&matrix, 1, &booster));
  const std::unique_ptr<void, decltype(&XGBoosterFree)> own_booster(booster, XGBoosterFree);

  const auto count = static_cast<double>(features.shape[1]);
  const int trees = std::min(kTreesInGroup, settings.forest.trees - group * kTreesInGroup);
  const std::map<std::string, double> parameters{
      {"nthread", 1},
      {"seed", hash_of(settings.seed, group) % 1'000'000},
      {"num_parallel_tree", trees},
      {"max_depth", settings.forest.depth},
      {"min_child_weight", settings.forest.least_leaf},
      {"subsample", kBootstrapShare},
      {"colsample_bynode", std::min((std::floor(std::sqrt(count)) + 0.5) / count, 1.0)},
      {"eta", trees},  // it divides the rate among parallel trees, and each leaf should be its pixels' mean
      {"lambda", 0},
      {"base_score", 0},
      {"max_bin", 48 + group % 32},  // few bins are fast, and each group's cuts fall between the others'
  };
  for (const auto& [name, value] : parameters)
    check(XGBoosterSetParam(booster, name.c_str(), fmt::to_string(value).c_str()));
  check(XGBoosterUpdateOneIter(booster, 0, matrix));

  bst_ulong size = 0;
  const char* bytes = nullptr;
  check(XGBoosterSaveModelToBuffer(booster, R"({"format": "ubj"})", &size, &bytes));
  const Json model = Json::from_ubjson(std::string_view(bytes, size));
  Trees grown;
  for (const Json& tree : model.at("/learner/gradient_booster/model/trees"_json_pointer))
    append_tree(tree, grown);
  return grown;
}

}  // namespace

Fit fit_forest(const TrainingSet& set) {
  const ForestSettings& forest = set.settings.forest;
  const std::vector<Pixel> pixels =
      thinned(draw_pixels(set, 2 * forest.pixels, 1), forest.pixels, kTargetBins, set.settings.seed);
  const Array features = features_of(set, pixels);
  std::vector<float> targets(pixels.size());
  std::ranges::transform(pixels, targets.begin(), &Pixel::target);

  std::vector<Trees> groups((forest.trees + kTreesInGroup - 1) / kTreesInGroup);
  Progress progress("groups of trees", groups.size());
  parallel_for(groups.size(), set.threads, [&](size_t group) {
    groups[group] = grow_group(features, targets, set.settings, static_cast<int>(group));
    progress.advance();
  });
  Fit fit;
  Array& nodes = fit.tensors["nodes"];
  Array& sizes = fit.tensors["tree_sizes"];
  for (const Trees& trees : groups) {
    nodes.values.insert(nodes.values.end(), trees.nodes.begin(), trees.nodes.end());
    sizes.values.insert(sizes.values.end(), trees.sizes.begin(), trees.sizes.end());
  }
  nodes.shape = {nodes.values.size() / 3, 3};
  sizes.shape = {sizes.values.size()};
  return fit;
}

}  // namespace dart
