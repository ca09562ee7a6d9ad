#pragma once

#include "stages/run/dag.h"

// What dart-run does to a work folder besides running stages.
namespace dart {

/// Removes what can be rebuilt and that no stage will miss.
void prune(Stage& stage, const Dag& dag);

/// Makes the stages read every file again, and drops the damaged files that no stage would replace.
void rehash(Stage& stage);

}  // namespace dart
