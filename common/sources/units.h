#pragma once

#include <span>

#include "common/fields/quantities.h"

namespace dart {

/// False if the units measure different things. A mass of water over an area converts to its depth.
bool convert_units(const std::string& from, const std::string& to, std::span<float> values);

/// Brings a map to the quantity's units, and refuses values that it cannot take.
void settle_units(const Term& term, const FieldSource& source, std::span<float> values);

}  // namespace dart
