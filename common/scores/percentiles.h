#pragma once

#include <functional>
#include <vector>

#include "common/arrays/array.h"

namespace dart {

/// Of all present values of some scenes, exactly, and between two values linearly, as NumPy has it. Reads
/// each scene twice, from any thread, and keeps none.
std::vector<double> percentiles_of(size_t scenes, const std::function<Array(size_t)>& read,
                                   const std::vector<double>& percents, int threads);

}  // namespace dart
