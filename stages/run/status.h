#pragma once

#include "stages/run/dag.h"

namespace dart {

/// Prints each target as current, stale, queued or failed, with counts and the reason.
void print_status(Stage& stage, const Dag& dag, bool as_json);

}  // namespace dart
