#pragma once

#include <vector>

#include "common/dataset/dataset.h"

namespace dart {

/// Writes stats.json and the climatology, from these samples and no others. With `has_mask` the climatology
/// is missing where they all are; a satellite will see such a pixel some other day.
void write_statistics(const Layout& layout, const SampleGrids& grids, const std::vector<Time>& train,
                      bool has_mask, Outputs& out);

}  // namespace dart
