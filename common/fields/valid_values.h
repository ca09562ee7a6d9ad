#pragma once

#include "common/arrays/target.h"
#include "common/fields/field.h"

namespace dart {

/// Makes the usual fill values missing, since many products do not declare them: -9999, and 1e20 or more.
void drop_fill_values(std::span<float> values);

/// Makes the values outside the quantity's range missing. Throws if they are the greater part and are not
/// fill values, since the units are then wrong.
void keep_valid(std::span<float> values, const Target& quantity, const FieldSource& source);

}  // namespace dart
