#pragma once

#include <vector>

#include "common/dataset/dataset.h"

namespace dart {

/// Writes stats.json and the climatology, from these samples and no others.
void write_statistics(const Layout& layout, const SampleGrids& grids, const std::vector<Time>& train,
                      Outputs& out);

}  // namespace dart
