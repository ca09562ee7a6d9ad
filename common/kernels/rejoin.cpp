#include "common/kernels/rejoin.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/core/vectorised.h"
#include "common/kernels/differentiable.h"

namespace dart {
namespace {

/// A place along one axis of the doubled map, and its weight.
struct Tap {
  int64_t place;
  float weight;
};
using Taps = std::vector<std::array<Tap, 2>>;

/// As PyTorch's with align_corners=False.
Taps bilinear_taps(int64_t from, int64_t to) {
  Taps taps(to);
  const float scale = static_cast<float>(from) / static_cast<float>(to);
  for (int64_t place = 0; place < to; ++place) {
    const float source = std::max(scale * (static_cast<float>(place) + 0.5F) - 0.5F, 0.0F);
    const auto before = static_cast<int64_t>(source);
    const float share = source - std::floor(source);
    taps[place] = {{{before, 1 - share}, {std::min(before + 1, from - 1), share}}};
  }
  return taps;
}

struct Geometry {
  int64_t height;  ///< of the squares
  int64_t width;
  int64_t channels;  ///< of one pixel of a square
  int64_t skipped;   ///< the channels of the skip
  Taps rows;
  Taps columns;

  /// Where a row of the doubled map starts among the squares, and a column within that.
  [[nodiscard]] int64_t row_at(int64_t scene, int64_t row) const {
    return ((scene * height + row / 2) * width * 4 + row % 2 * 2) * channels;
  }
  [[nodiscard]] int64_t column_at(int64_t column) const { return (column / 2 * 4 + column % 2) * channels; }
};

/// `line` counts the output's rows over all scenes.
DART_VECTORISED void join_line(const Geometry& geometry, int64_t line, const float* squares,
                               const float* skip, float* output) {
  const int64_t channels = geometry.channels;
  const auto [upper, lower] = geometry.rows[line % geometry.rows.size()];
  const float* above = squares + geometry.row_at(line / std::ssize(geometry.rows), upper.place);
  const float* below = squares + geometry.row_at(line / std::ssize(geometry.rows), lower.place);
  skip += line * geometry.columns.size() * geometry.skipped;
  output += line * geometry.columns.size() * (channels + geometry.skipped);
  for (const auto [left, right] : geometry.columns) {
    const int64_t west = geometry.column_at(left.place);
    const int64_t east = geometry.column_at(right.place);
    for (int64_t channel = 0; channel < channels; ++channel) {
      output[channel] =
          upper.weight * (left.weight * above[west + channel] + right.weight * above[east + channel]) +
          lower.weight * (left.weight * below[west + channel] + right.weight * below[east + channel]);
    }
    output = std::copy_n(skip, geometry.skipped, output + channels);
    skip += geometry.skipped;
  }
}

/// Adds the gradient of one row of the output to one row of the doubled map.
DART_VECTORISED void spread_line(const Geometry& geometry, const float* gradient, float weight, float* row) {
  const int64_t channels = geometry.channels;
  for (const auto& pair : geometry.columns) {
    for (const Tap tap : pair) {
      float* pixel = row + geometry.column_at(tap.place);
      const float share = weight * tap.weight;
      for (int64_t channel = 0; share > 0 && channel < channels; ++channel)
        pixel[channel] += share * gradient[channel];
    }
    gradient += channels + geometry.skipped;
  }
}

at::Tensor gradient_of_squares(const Geometry& geometry, const at::Tensor& gradient,
                               const std::vector<int64_t>& shape) {
  at::Tensor squares = gradient.new_empty({shape[0], shape[2], shape[3], shape[1]});
  const int64_t line_size = gradient.size(1) * gradient.size(3);
  in_parts(shape[0] * geometry.height, [&](int64_t /*part*/, int64_t first, int64_t end) {
    for (int64_t line = first; line < end; ++line) {
      const int64_t scene = line / geometry.height;
      std::fill_n(values_of(squares) + line * shape[3] * shape[1], shape[3] * shape[1], 0.0F);
      for (int64_t row = 0; row < gradient.size(2); ++row) {
        for (const Tap tap : geometry.rows[row]) {
          if (tap.place / 2 != line % geometry.height || tap.weight == 0) continue;
          spread_line(geometry, values_of(gradient) + (scene * gradient.size(2) + row) * line_size,
                      tap.weight, values_of(squares) + geometry.row_at(scene, tap.place));
        }
      }
    }
  });
  return squares.permute({0, 3, 1, 2});
}

}  // namespace

at::Tensor rejoined(const at::Tensor& squares, const at::Tensor& skip) {
  const Geometry geometry{squares.size(2),
                          squares.size(3),
                          squares.size(1) / 4,
                          skip.size(1),
                          bilinear_taps(2 * squares.size(2), skip.size(2)),
                          bilinear_taps(2 * squares.size(3), skip.size(3))};
  const at::Tensor small = plain_maps(squares);
  const at::Tensor large = plain_maps(skip);
  const at::Tensor output = new_maps(skip, geometry.channels + geometry.skipped);
  in_parts(skip.size(0) * skip.size(2), [&](int64_t /*part*/, int64_t first, int64_t end) {
    for (int64_t line = first; line < end; ++line)
      join_line(geometry, line, values_of(small), values_of(large), values_of(output));
  });
  return differentiable(output, {squares, skip},
                        [geometry, shape = squares.sizes().vec()](const at::Tensor& gradient) {
                          return std::vector{gradient_of_squares(geometry, plain_maps(gradient), shape),
                                             plain_maps(gradient.slice(1, geometry.channels))};
                        });
}

}  // namespace dart
