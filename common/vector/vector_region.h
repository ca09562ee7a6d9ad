#pragma once

#include "common/arrays/grid.h"
#include "common/core/file.h"

namespace dart {

/// The smallest box, on multiples of `step`, that holds every shape in a vector file, in any projection and
/// across the date line too.
Box bounds_of_vector_file(const fs::path& path, double step);

}  // namespace dart
