#include "common/kernels/pointwise.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/sum.h>

#include <algorithm>

#include "common/kernels/differentiable.h"
#include "common/kernels/products.h"

namespace dart {
namespace {

at::Tensor product_of(const at::Tensor& maps, const at::Tensor& matrix, const at::Tensor& bias) {
  constexpr int64_t kPixelsAtOnce = 96;
  const int64_t inputs = matrix.size(0);
  const int64_t outputs = matrix.size(1);
  const at::Tensor panels = in_panels(matrix.detach());
  at::Tensor product = new_maps(maps, outputs);
  in_parts(maps.numel() / inputs, [&](int64_t /*part*/, int64_t first, int64_t end) {
    const float* offsets = values_of(bias);
    for (; first < end; first += kPixelsAtOnce) {
      const int64_t count = std::min(kPixelsAtOnce, end - first);
      float* rows = values_of(product) + first * outputs;
      for (int64_t row = 0; offsets != nullptr && row < count; ++row)
        std::copy_n(offsets, outputs, rows + row * outputs);
      multiply(count, {values_of(maps) + first * inputs, inputs}, Panels::of(panels), {rows, outputs},
               offsets != nullptr);
    }
  });
  return product;
}

}  // namespace

at::Tensor pointwise(const at::Tensor& input, const at::Tensor& matrix, const at::Tensor& bias) {
  const at::Tensor maps = plain_maps(input);
  const auto backward = [=, passes_on = input.requires_grad()](const at::Tensor& loose) {
    const at::Tensor gradient = plain_maps(loose);
    const at::Tensor sums = at::empty({part_count(), matrix.size(0) + 1, matrix.size(1)}, at::kFloat);
    in_parts(as_rows(maps).size(0), [&](int64_t part, int64_t first, int64_t end) {
      const at::Tensor rows = as_rows(gradient).slice(0, first, end);
      at::Tensor of_matrix = sums[part].slice(0, 0, -1);
      at::Tensor of_bias = sums[part][-1].zero_();
      at::mm_out(of_matrix, as_rows(maps).slice(0, first, end).t(), rows);
      if (bias.defined()) at::sum_out(of_bias, rows, 0);
    });
    const at::Tensor sum = sums.sum(0);
    return std::vector{passes_on ? product_of(gradient, matrix.t(), {}) : at::Tensor(), sum.slice(0, 0, -1),
                       sum[-1]};
  };
  return differentiable(product_of(maps, matrix, bias), {input, matrix, bias}, backward);
}

}  // namespace dart
