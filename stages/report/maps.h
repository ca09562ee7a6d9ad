#pragma once

#include <span>
#include <string>

#include "common/arrays/array.h"

// Maps as PNG, each returned as a data: address.
namespace dart {

/// Grey above the threshold, and ever brighter colour below it.
std::string kelvin_map(std::span<const float> kelvin, const Shape& shape, double threshold_k);

/// Its colours, as one row from `threshold_k` - kColourSpanK to `threshold_k` + kGreySpanK.
std::string kelvin_scale(double threshold_k);

constexpr double kColourSpanK = 30;
constexpr double kGreySpanK = 60;

/// Hits, misses and false alarms, in the colours of the page's legend.
std::string outcome_map(std::span<const float> forecast, const Array& observed, double threshold_k);

}  // namespace dart
