#include "common/kernels/winograd_tiles.h"

#include <array>
#include <cstring>
#include <vector>

#include "common/core/vectorised.h"

namespace dart {
namespace {

using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

template <size_t count>
using Line = std::array<Lanes, count>;

[[gnu::always_inline]] inline Line<6> spread_inputs(const Line<6>& d) {
  const Lanes a = d[4] - 4 * d[2];
  const Lanes b = d[3] - 4 * d[1];
  const Lanes c = d[4] - d[2];
  const Lanes e = 2 * (d[3] - d[1]);
  return {4 * d[0] - 5 * d[2] + d[4], a + b, a - b, c + e, c - e, 4 * d[1] - 5 * d[3] + d[5]};
}

[[gnu::always_inline]] inline Line<4> gather_outputs(const Line<6>& m) {
  const Lanes a = m[1] + m[2];
  const Lanes b = m[1] - m[2];
  const Lanes c = m[3] + m[4];
  const Lanes e = m[3] - m[4];
  return {m[0] + a + c, b + 2 * e, a + 4 * c, b + 8 * e + m[5]};
}

/// The transpose of `gather_outputs`.
[[gnu::always_inline]] inline Line<6> spread_gradients(const Line<4>& g) {
  const Lanes a = g[0] + g[2];
  const Lanes b = g[1] + g[3];
  const Lanes c = g[0] + 4 * g[2];
  const Lanes e = 2 * g[1] + 8 * g[3];
  return {g[0], a + b, a - b, c + e, c - e, g[3]};
}

/// Where each pixel of a square of this side lies, in pixels from the first scene's start; -1 outside the
/// map.
template <int64_t side>
[[gnu::always_inline]] inline std::array<int64_t, side * side> pixels_of(const Tiling& tiling, int64_t tile) {
  constexpr int64_t kRim = (side - 4) / 2;
  const int64_t scene = tile / (tiling.down() * tiling.across());
  const int64_t top = tile / tiling.across() % tiling.down() * 4 - kRim;
  const int64_t left = tile % tiling.across() * 4 - kRim;
  std::array<int64_t, side * side> pixels;
  for (int64_t row = top; row < top + side; ++row) {
    for (int64_t column = left; column < left + side; ++column) {
      const bool inside = row >= 0 && row < tiling.height && column >= 0 && column < tiling.width;
      pixels[(row - top) * side + column - left] =
          inside ? (scene * tiling.height + row) * tiling.width + column : -1;
    }
  }
  return pixels;
}

/// Applies `step` along the rows of a square, and then along its columns.
template <size_t from, size_t to, auto step, class Load, class Store>
[[gnu::always_inline]] inline void along_both(const Load& load, const Store& store) {
  std::array<Line<to>, from> rows;
#pragma GCC unroll 6
  for (size_t row = 0; row < from; ++row) {
    Line<from> line;
#pragma GCC unroll 6
    for (size_t column = 0; column < from; ++column) load(row * from + column, line[column]);
    rows[row] = step(line);
  }
#pragma GCC unroll 6
  for (size_t column = 0; column < to; ++column) {
    Line<from> line;
#pragma GCC unroll 6
    for (size_t row = 0; row < from; ++row) line[row] = rows[row][column];
    const Line<to> result = step(line);
#pragma GCC unroll 6
    for (size_t row = 0; row < to; ++row) store(row * to + column, result[row]);
  }
}

template <size_t side, auto step>
[[gnu::always_inline]] inline void spread_block(const Tiling& tiling, const float* maps,
                                                const TileBlock block) {
  const std::vector<float> outside(block.channels);
  for (int64_t tile = 0; tile < block.count; ++tile) {
    std::array<const float*, side * side> pixels;
    for (size_t place = 0; const int64_t pixel : pixels_of<side>(tiling, block.first + tile))
      pixels[place++] = pixel < 0 ? outside.data() : maps + pixel * block.channels;
    float* points = block.values + tile * block.stride;
    for (int64_t channel = 0; channel < block.channels; channel += kLanes) {
      along_both<side, 6, step>(
          [&](size_t place, Lanes& value)
              __attribute__((always_inline)) { std::memcpy(&value, pixels[place] + channel, sizeof value); },
          [&](size_t place, const Lanes& value) __attribute__((always_inline)) {
            std::memcpy(points + place * block.channels + channel, &value, sizeof value);
          });
    }
  }
}

}  // namespace

DART_VECTORISED void transform_inputs(const Tiling& tiling, const float* maps, const TileBlock& block) {
  spread_block<6, spread_inputs>(tiling, maps, block);
}

DART_VECTORISED void transform_gradients(const Tiling& tiling, const float* maps, const TileBlock& block) {
  spread_block<4, spread_gradients>(tiling, maps, block);
}

DART_VECTORISED void transform_outputs(const Tiling& tiling, const TileBlock& block, const float* bias,
                                       const float* added, bool relu, float* maps) {
  const TileBlock own = block;  // so that the stores cannot be taken to change it
  for (int64_t tile = 0; tile < own.count; ++tile) {
    const auto pixels = pixels_of<4>(tiling, own.first + tile);
    for (int64_t channel = 0; channel < own.channels; channel += kLanes) {
      Lanes offset{};
      if (bias != nullptr) std::memcpy(&offset, bias + channel, sizeof offset);
      along_both<6, 4, gather_outputs>(
          [&](size_t place, Lanes& value) __attribute__((always_inline)) {
            std::memcpy(&value, own.values + tile * own.stride + place * own.channels + channel,
                        sizeof value);
          },
          [&](size_t place, const Lanes& product) __attribute__((always_inline)) {
            if (pixels[place] < 0) return;
            const int64_t at = pixels[place] * own.channels + channel;
            Lanes value{};
            if (added != nullptr) std::memcpy(&value, added + at, sizeof value);
            value += product + offset;
            if (relu) value = value < 0 ? Lanes{} : value;
            std::memcpy(maps + at, &value, sizeof value);
          });
    }
  }
}

}  // namespace dart
