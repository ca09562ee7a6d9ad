#pragma once

#include "stages/baseline/methods.h"

namespace dart {

struct Pixel {
  uint32_t scene = 0;
  uint32_t index = 0;
  float target = 0;  ///< standardised
};

/// About `count` different pixels that have a value, evenly over the scenes, from every `stride`-th of each.
/// Or all of those, if they are fewer.
std::vector<Pixel> draw_pixels(const TrainingSet& set, size_t count, size_t stride);

/// A random `count` of them, equally from each of `bins` quantile bins of the target, in order of scene.
std::vector<Pixel> thinned(std::vector<Pixel> pixels, size_t count, size_t bins, int seed);

/// (pixels, features), for pixels in order of scene.
Array features_of(const TrainingSet& set, const std::vector<Pixel>& pixels);

}  // namespace dart
