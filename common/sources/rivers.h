#pragma once

#include "common/sources/field_index.h"

// Atmospheric rivers, found in the vapour flux.
namespace dart {

/// The flux over a domain around the region that is wide enough to hold a river.
Wanted wanted_for_rivers(const Box& region);

/// Whether a connected area of strong flux touches the region, and is long and narrow enough. `flux` is (h,
/// w) on `grid`.
bool has_river(const Array& flux, const Grid& grid, const Box& region, const RiverSettings& settings);

/// The same from an index that was made with `wanted_for_rivers`. Throws, saying what is lacking, if it has
/// no flux then.
bool has_river(const FieldIndex& index, Time time, const Box& region, const RiverSettings& settings);

}  // namespace dart
