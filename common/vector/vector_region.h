#pragma once

#include "common/settings/study.h"

namespace dart {

/// The smallest box, on multiples of `step`, that holds every shape in a vector file, in any projection and
/// across the date line too.
Box bounds_of_vector_file(const fs::path& path, double step);

}  // namespace dart
