#pragma once

#include <set>
#include <vector>

#include "common/settings/study.h"

namespace dart {

/// The `steps` at which any cell of the box lies in an atmospheric river, by Guan and Waliser or ARTMIP
/// files. Files named NAME.partN are joined in `scratch`.
std::set<Time> find_river_times(const std::vector<fs::path>& files, const Box& box,
                                const std::set<Time>& steps, const fs::path& scratch, int threads);

}  // namespace dart
