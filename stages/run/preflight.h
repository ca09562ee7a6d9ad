#pragma once

#include <string>
#include <vector>

#include "common/stage/stage.h"

namespace dart {

/// The stages in the order of the DAG. era5 and himawari run side by side.
const std::vector<std::string>& stage_names();

/// Refuses, all at once and before any work, what would stop the run on its way to the stage `last`.
void check_prerequisites(Stage& stage, const std::string& last);

}  // namespace dart
