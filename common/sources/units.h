#pragma once

#include <span>

#include "common/fields/quantities.h"

namespace dart {

/// False if the units measure different things. A mass of water over an area converts to its depth.
bool convert_units(const std::string& from, const std::string& to, std::span<float> values);

/// As against an amount: mm/h, or kg m-2 s-1.
bool is_rate_of_rain(const std::string& units);

/// For a variable that the table of quantities lacks: brings its map to `units`, or refuses it. Nothing is
/// done where either has none.
void match_units(const std::string& units, const FieldSource& source, std::span<float> values);

/// Brings a map to the quantity's units and sign, and refuses values that it cannot take.
void settle_units(const Term& term, const FieldSource& source, std::span<float> values);

}  // namespace dart
