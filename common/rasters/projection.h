#pragma once

#include "common/fields/field.h"

namespace dart {

/// The cells of a projected source that lie under a grid. Its `reproject` takes the nearest cell, or area
/// means if the source is clearly finer: those are missing where less than `least_share` of a cell is valid.
Cut cut_projected(const ProjectedGrid& source, const Grid& grid, double least_share,
                  const std::string& origin);

}  // namespace dart
