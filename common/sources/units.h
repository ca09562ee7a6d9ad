#pragma once

#include <span>

#include "common/fields/quantities.h"

namespace dart {

/// Brings a map to the quantity's units, and refuses values that it cannot take.
void settle_units(const Term& term, const FieldSource& source, std::span<float> values);

}  // namespace dart
