#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/mv.h>
#include <ATen/ops/ones_like.h>

#include <cmath>

#include "common/classical/bicubic.h"
#include "common/classical/features.h"
#include "common/classical/whole_map.h"
#include "common/forecast/forecaster.h"
#include "common/network/tensors.h"

// The classical methods need nothing but their tensors to forecast, so this builds without the libraries that
// fit them.
namespace dart {
namespace {

/// From inputs to the standardised target of each pixel.
using Method = std::function<std::vector<float>(const Array&)>;

struct Stored {
  Safetensors file;
  fs::path origin;

  void require(bool sound) const {
    if (!sound) throw InputError("{} does not fit its model.json; rerun dart-baseline", origin);
  }

  /// An extent of 0 allows any.
  Array take(const std::string& name, const Shape& shape) {
    Array& array = file.arrays[name];
    require(std::ranges::equal(array.shape, shape,
                               [](size_t found, size_t wanted) { return wanted == 0 || found == wanted; }));
    return std::move(array);
  }
};

Method linear_method(const ModelCard& card, Stored& stored) {
  const Shape shape = card.target_grid.shape();
  return [card, bicubic = Bicubic(card.coarse_grid, card.target_grid),
          intercept = stored.take("intercept", shape),
          slopes = stored.take("slopes", {card.inputs.size(), shape[0], shape[1]})](const Array& inputs) {
    const Array widened = bicubic.widened(standardised(inputs, card));
    std::vector<float> sum = intercept.values;
    std::vector<float> line(intercept.shape[1]);
    for (size_t channel = 0; channel < card.inputs.size(); ++channel) {
      const auto slope = slopes.plane(channel);
      for (size_t row = 0; row < intercept.shape[0]; ++row) {
        bicubic.row(widened.plane(channel), row, line);
        for (size_t column = 0; column < line.size(); ++column)
          sum[row * line.size() + column] += slope[row * line.size() + column] * line[column];
      }
    }
    return sum;
  };
}

Method ridge_method(const ModelCard& card, Stored& stored) {
  const Shape shape = card.target_grid.shape();
  const Shape blocks = whole_map_shape(card.coarse_grid);
  const at::Tensor intercept = to_tensor(stored.take("intercept", shape), at::kCPU).flatten();
  const at::Tensor slopes =
      to_tensor(stored.take("slopes", {card.inputs.size(), blocks[0], blocks[1], shape[0], shape[1]}),
                at::kCPU)
          .view({-1, intercept.size(0)});
  return [=](const Array& inputs) {
    const at::Tensor features = to_tensor(whole_map(standardised(inputs, card), card.coarse_grid), at::kCPU);
    return to_array(intercept.addmv(slopes.t(), features.flatten())).values;
  };
}

Method svr_method(const ModelCard& card, Stored& stored) {
  const at::Tensor support = to_tensor(stored.take("support", {0, card.inputs.size()}), at::kCPU);
  const at::Tensor weights =
      to_tensor(stored.take("weights", {static_cast<size_t>(support.size(0))}), at::kCPU);
  const float gamma = stored.take("gamma", {1}).values[0];
  const float intercept = stored.take("intercept", {1}).values[0];
  // With x extended by |x|^2 and 1, one product gives -gamma |x - s|^2.
  const at::Tensor lengths = support.square().sum(1, true);
  const at::Tensor exponents =
      at::cat({support.mul(-2), at::ones_like(lengths), lengths}, 1).mul_(-gamma).t().contiguous();
  return [=](const Array& inputs) {
    constexpr int64_t kPixelsAtOnce = 32;   // their kernel rows stay in the cache
    constexpr double kLeastExponent = -60;  // subnormal numbers are slow
    const at::Tensor features = to_tensor(PixelFeatures(inputs, card).all(), at::kCPU);
    const at::Tensor squares = features.square().sum(1, true);
    const at::Tensor extended = at::cat({features, squares, at::ones_like(squares)}, 1);
    // One buffer for all blocks: thousands of fresh ones would leave the heap in pieces.
    const at::Tensor buffer = at::empty({kPixelsAtOnce, exponents.size(1)}, at::kFloat);
    const at::Tensor sums = at::empty({features.size(0)}, at::kFloat);
    for (int64_t first = 0; first < sums.size(0); first += kPixelsAtOnce) {
      const int64_t count = std::min(kPixelsAtOnce, sums.size(0) - first);
      at::Tensor kernel = buffer.narrow(0, 0, count);
      at::Tensor part = sums.narrow(0, first, count);
      at::mm_out(kernel, extended.narrow(0, first, count), exponents).clamp_min_(kLeastExponent).exp_();
      at::mv_out(part, kernel, weights);
    }
    return to_array(sums.add_(intercept)).values;
  };
}

/// A leaf leads to itself, so that many pixels can go down a tree in step, with no branch.
class Tree {
 public:
  Tree(std::span<const float> table, size_t features, const Stored& stored) {
    const size_t count = table.size() / 3;
    for (size_t node = 0; node < count; ++node) {
      const auto [value, feature, left] = std::tie(table[3 * node], table[3 * node + 1], table[3 * node + 2]);
      stored.require(
          feature >= 0 && feature < static_cast<float>(features) &&
          (left == 0 || (left > static_cast<float>(node) && left + 1 < static_cast<float>(count))));
      nodes_.push_back({left == 0 ? INFINITY : value,
                        static_cast<uint32_t>(left == 0 ? node : static_cast<size_t>(left)) << kFeatureBits |
                            static_cast<uint32_t>(feature)});
      values_.push_back(value);
    }
  }

  static constexpr size_t kAbreast = 8;
  static constexpr uint32_t kFeatureBits = 8;

  /// `features` is (pixels, width), and the pixels are a multiple of kAbreast.
  void add(const float* features, size_t width, std::span<float> sums) const {
    for (size_t first = 0; first < sums.size(); first += kAbreast, features += kAbreast * width) {
      std::array<uint32_t, kAbreast> at{};
      for (std::array<uint32_t, kAbreast> before{1}; at != before;) {
        step(features, width, at);
        step(features, width, at);
        step(features, width, at);
        before = at;
        step(features, width, at);
      }
      for (size_t lane = 0; lane < kAbreast; ++lane) sums[first + lane] += values_[at[lane]];
    }
  }

 private:
  struct Node {
    float threshold;
    uint32_t left_and_feature;
  };

  [[gnu::always_inline]] void step(const float* features, size_t width,
                                   std::array<uint32_t, kAbreast>& at) const {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kAbreast; ++lane) {
      const Node node = nodes_[at[lane]];
      at[lane] =
          (node.left_and_feature >> kFeatureBits) +
          (features[lane * width + static_cast<uint8_t>(node.left_and_feature)] >= node.threshold ? 1 : 0);
    }
  }

  std::vector<Node> nodes_;
  std::vector<float> values_;
};

Method forest_method(const ModelCard& card, Stored& stored) {
  const size_t width = PixelFeatures::count(card);
  const Array nodes = stored.take("nodes", {0, 3});
  const auto trees = std::make_shared<std::vector<Tree>>();
  std::span rest(nodes.values);
  for (const float size : stored.take("tree_sizes", {0}).values) {
    stored.require(size >= 1 && size <= 0x1p24 && 3 * static_cast<size_t>(size) <= rest.size() &&
                   width >> Tree::kFeatureBits == 0);
    trees->emplace_back(rest.first(3 * static_cast<size_t>(size)), width, stored);
    rest = rest.subspan(3 * static_cast<size_t>(size));
  }
  return [=](const Array& inputs) {
    Array features = PixelFeatures(inputs, card).all();
    std::vector<float> sums((features.shape[0] + Tree::kAbreast - 1) / Tree::kAbreast * Tree::kAbreast);
    features.values.resize(sums.size() * width);
    for (const Tree& tree : *trees) tree.add(features.values.data(), width, sums);
    sums.resize(features.shape[0]);
    for (float& sum : sums) sum /= static_cast<float>(trees->size());
    return sums;
  };
}

}  // namespace

ClassicalMethod classical_method(const ModelCard& card, Safetensors weights, const fs::path& origin) {
  Stored stored{std::move(weights), origin};
  const std::map<std::string, Method (*)(const ModelCard&, Stored&)> methods{{"mos", linear_method},
                                                                             {"bicubic", linear_method},
                                                                             {"ridge", ridge_method},
                                                                             {"forest", forest_method},
                                                                             {"svr", svr_method}};
  const Method method = methods.at(card.arch)(card, stored);
  return [=](const Array& inputs) {
    Array transformed(card.target_grid.shape());
    std::ranges::transform(method(inputs), transformed.values.begin(), [&](float value) {
      return static_cast<float>(card.target_mean + card.target_std * value);
    });
    return transformed;
  };
}

}  // namespace dart
