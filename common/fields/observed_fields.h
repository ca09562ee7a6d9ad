#pragma once

#include "common/fields/field.h"

namespace dart {

/// An observation is one map for each time, so the fields of a file must share their member and their level.
void refuse_members_and_levels(std::span<const Field> fields);

}  // namespace dart
