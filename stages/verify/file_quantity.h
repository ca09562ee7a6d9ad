#pragma once

#include "stages/verify/family.h"
#include "stages/verify/paired_files.h"

// What anyone's files hold, and whether their values can be that.
namespace dart {

/// From what the user or else a file states, and the files' units. With none of those it is brightness
/// temperature. Refuses units that disagree.
Target target_of(const PairedFiles& files, QuantitySettings stated);

/// Reads observations, and refuses any that the quantity cannot take.
std::function<Array(size_t)> checked_observations(const SceneStack& observed, const Target& target);

/// Reads forecasts. They may stray a little, as a regression's rain does below 0, but not as far as a fill
/// value.
std::function<Array(size_t)> checked_forecasts(const SceneStack& forecast, const Scope& scope);

}  // namespace dart
