#pragma once

#include "common/stage/stage.h"

namespace dart {

/// Warns of the inputs that the models' settings name and the forecast source lacks. It needs no trained
/// model, and asks no service.
void warn_of_lacking_inputs(Stage& stage);

}  // namespace dart
