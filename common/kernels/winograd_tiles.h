#pragma once

#include <cstdint>

// The transforms of single tiles. Maps are (N, H, W, C), with C a multiple of kLanes.
namespace dart {

constexpr int64_t kLanes = 8;
constexpr int64_t kPoints = 36;  ///< of a transformed tile

struct Tiling {
  int64_t scenes;
  int64_t height;
  int64_t width;

  [[nodiscard]] int64_t down() const { return (height + 3) / 4; }
  [[nodiscard]] int64_t across() const { return (width + 3) / 4; }
  [[nodiscard]] int64_t count() const { return scenes * down() * across(); }
};

/// Some consecutive tiles, transformed: (count, 36, channels).
struct TileBlock {
  int64_t first;
  int64_t count;
  int64_t channels;
  int64_t stride;  ///< between tiles
  float* values;
};

/// From each tile's 6 x 6 inputs.
void transform_inputs(const Tiling& tiling, const float* maps, const TileBlock& block);

/// From the gradient of each tile's 4 x 4 outputs.
void transform_gradients(const Tiling& tiling, const float* maps, const TileBlock& block);

/// To each tile's 4 x 4 outputs. `bias` and `added`, which is laid out like them, may be null.
void transform_outputs(const Tiling& tiling, const TileBlock& block, const float* bias, const float* added,
                       bool relu, float* maps);

}  // namespace dart
