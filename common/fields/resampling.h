#pragma once

#include "common/arrays/grid.h"

// From one latitude-longitude grid to another. A node that the source does not reach is missing.
namespace dart {

/// A source is clearly finer than a grid if this many of its cells fit in one of the grid's: two each way,
/// less a little for rounded coordinates.
constexpr double kClearlyFiner = 3.95;

/// The box of all the grid's cells, which reach half a step beyond its outer nodes.
Box cell_bounds(const Grid& grid);

/// In square degrees.
double cell_area(const Grid& grid);

bool is_clearly_finer(const Grid& from, const Grid& to);

/// The node of `from` that is nearest to each of `to`; nothing beyond half a step past its ends. Of two that
/// are as near, to within the rounding of their coordinates, it is the northern or the eastern, as in xarray.
std::vector<std::optional<size_t>> nearest_nodes(const std::vector<double>& from,
                                                 const std::vector<double>& to);

Array nearest_cells(const Array& map, const Grid& from, const Grid& to);

/// Bilinear, and the nearest cell beside a missing one or beyond the outer nodes.
Array interpolated(const Array& map, const Grid& from, const Grid& to);

/// The mean of what is valid in each cell, weighted by area. Missing where that is less than `least_share` of
/// it.
Array area_means(const Array& map, const Grid& from, const Grid& to, double least_share);

}  // namespace dart
