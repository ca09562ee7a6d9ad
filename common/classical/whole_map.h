#pragma once

#include "common/arrays/grid.h"

// How a model sees the whole coarse map at once.
namespace dart {

/// The coarse grid in at most 12 x 12 blocks, so that the weights do not grow with it.
Shape whole_map_shape(const Grid& coarse);

/// The means of those blocks, as PyTorch's adaptive pooling takes them: (C, h, w) to (C, rows, columns).
Array whole_map(const Array& inputs, const Grid& coarse);

}  // namespace dart
