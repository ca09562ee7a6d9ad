#pragma once

#include <vector>

#include "common/fields/field.h"
#include "common/fields/gridded_artifacts.h"
#include "common/settings/study.h"

// Imagery that is already on a latitude-longitude grid: hisd2netcdf, JAXA P-Tree, GPM merged IR, GridSat.
namespace dart {

/// The file's maps of the band, each with a time. Empty if it holds only other variables.
std::vector<Field> scan_gridded_imagery(const fs::path& file, const HimawariSettings& settings,
                                        const Box& box);

/// The nearest pixel to each node of the grid, which the source must cover.
Array sample_gridded_imagery(const Field& field, const Grid& grid);

}  // namespace dart
