#pragma once

#include "common/arrays/grid.h"
#include "common/core/file.h"

namespace dart {

/// The smallest box that holds every shape in a vector file, in any projection and across the date line too.
Box bounds_of_vector_file(const fs::path& path);

/// Whichever meridian their longitudes count from.
bool lies_within(const Box& inner, const Box& outer);

/// Widened to multiples of `step`, with its western side from -180 to 180.
Box on_steps(const Box& box, double step);

}  // namespace dart
