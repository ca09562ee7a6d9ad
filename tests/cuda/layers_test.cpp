// The GPU's layers, emulated, against LibTorch's own in float64.
#include "common/cuda/layers.h"

#include <ATen/Context.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "common/arrays/noise.h"

namespace dart {
namespace {

using Inputs = std::vector<at::Tensor>;
using Layer = std::function<at::Tensor(const Inputs&)>;

double largest_error(const at::Tensor& ours, const at::Tensor& theirs) {
  REQUIRE(ours.sizes().vec() == theirs.sizes().vec());
  return ours.sub(theirs).abs().max().item<double>() / std::max(theirs.abs().max().item<double>(), 1.0);
}

/// Of the outputs, and of the gradient of each input.
void check_same(const std::vector<std::vector<int64_t>>& shapes, const Layer& ours, const Layer& theirs) {
  at::manual_seed(0);
  Inputs single;
  Inputs exact;
  for (const auto& shape : shapes) {
    single.push_back(at::randn(shape).add(0.5).requires_grad_());
    exact.push_back(single.back().detach().to(at::kDouble).requires_grad_());
  }
  const at::Tensor output = ours(single);
  const at::Tensor wanted = theirs(exact);
  CHECK(largest_error(output, wanted) < 1e-5);
  const at::Tensor gradient = at::randn(output.sizes());
  output.backward(gradient);
  wanted.backward(gradient.to(at::kDouble));
  for (size_t input = 0; input < shapes.size(); ++input) {
    CAPTURE(input);
    REQUIRE(single[input].grad().defined() == exact[input].grad().defined());
    if (exact[input].grad().defined()) CHECK(largest_error(single[input].grad(), exact[input].grad()) < 1e-5);
  }
}

TEST_CASE("The GPU's batch normalisation is LibTorch's, with each ending") {
  const int64_t channels = GENERATE(8, 40);
  const bool adds = GENERATE(false, true);
  const bool relu = GENERATE(false, true);
  CAPTURE(channels, adds, relu);
  const std::vector<int64_t> maps{3, channels, 19, 17};
  const at::Tensor running = at::randn({2, channels}).abs().add(1);
  const at::Tensor exact = running.to(at::kDouble);
  const auto libtorch = [&](const Inputs& in, bool trains) {
    at::Tensor map = at::batch_norm(in[0].add(in[1].view({-1, 1, 1})), in[2], in[3], exact[0], exact[1],
                                    trains, 0.1, 1e-5, false);
    if (adds) map = map.add(in[4]);
    return relu ? map.relu() : map;
  };
  const auto fused = [&](const Inputs& in, bool trains) {
    return (trains ? cuda::normalised_batch : cuda::normalised)(
        in[0], in[1], {in[2], in[3], running[0], running[1]}, {adds ? in[4] : at::Tensor(), relu});
  };
  check_same({maps, {channels}, {channels}, {channels}, maps}, std::bind_back(fused, true),
             std::bind_back(libtorch, true));
  CHECK(largest_error(running, exact) < 1e-6);

  const Inputs single{at::randn(maps), at::randn({channels}), at::randn({channels}), at::randn({channels}),
                      at::randn(maps)};
  Inputs doubles;
  for (const at::Tensor& input : single) doubles.push_back(input.to(at::kDouble));
  CHECK(largest_error(fused(single, false), libtorch(doubles, false)) < 1e-5);
}

TEST_CASE("The GPU's upsampling joins a skip of any size as LibTorch's does") {
  const int64_t rows = GENERATE(5, 10, 11);
  const int64_t columns = GENERATE(7, 14, 15);
  CAPTURE(rows, columns);
  check_same(
      {{2, 12, 5, 7}, {12, 16, 2, 2}, {16}, {2, 16, rows, columns}},
      [](const Inputs& in) {
        return cuda::rejoined(in[0], in[1].permute({0, 2, 3, 1}).flatten(1), in[2], in[3]);
      },
      [&](const Inputs& in) {
        const at::Tensor doubled = at::conv_transpose2d(in[0], in[1], in[2], 2);
        return at::cat({at::upsample_bilinear2d(doubled, {rows, columns}, false), in[3]}, 1);
      });
}

TEST_CASE("The GPU's pooling is LibTorch's, with ties and odd edges") {
  const int64_t rows = GENERATE(2, 7);
  const int64_t columns = GENERATE(6, 301);
  check_same(
      {{2, 16, rows, columns}}, [](const Inputs& in) { return cuda::max_pooled(in[0].clamp_max(1)); },
      [](const Inputs& in) { return at::max_pool2d(in[0].clamp_max(1), 2); });
}

TEST_CASE("The GPU draws the CPU's noise") {
  const std::string name = GENERATE("", "dropout");
  const std::vector<int64_t> streams{7, -3};
  const at::Tensor draws = at::randn({2, 700});
  cuda::draw_normal(at::tensor(streams), name, draws);
  for (int64_t row = 0; row < 2; ++row) {
    std::vector<float> wanted(700);
    draw_normal(name.empty() ? streams[row] : tensor_stream(streams[row], name), 0, wanted);
    CHECK(largest_error(draws[row], at::tensor(wanted)) < 1e-6);
  }
}

}  // namespace
}  // namespace dart
