#pragma once

#include <vector>

#include "stages/run/dag.h"

namespace dart {

/// Refuses, all at once and before any work, what would stop these targets. Warns of what would stop a
/// forecast.
void check_prerequisites(Stage& stage, const std::vector<MakeTarget>& targets);

}  // namespace dart
