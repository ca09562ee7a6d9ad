#pragma once

#include "common/stage/command_line.h"

namespace dart {

/// Writes the paper's study, with its comments, as a start.
void write_configuration(const Arguments& arguments);

}  // namespace dart
