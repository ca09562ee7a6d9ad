#pragma once

#include <string>

#include "common/arrays/target.h"

// How pages, figures and products name a quantity and its events.
namespace dart {

/// To start a heading: "Cold cloud", "Rain", or the name as it was typed.
std::string topic_of(const Target& target);

/// "≤ 220 K"
std::string short_event(const Target& target, double threshold);

/// "RMSE (K)"
std::string with_units(std::string_view label, const Target& target);

/// All of a number's digits and no exponent, so that two thresholds never share a name.
std::string plain_digits(double value);

}  // namespace dart
