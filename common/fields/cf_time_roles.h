#pragma once

#include "common/fields/cf_candidates.h"
#include "common/fields/cf_coordinates.h"

namespace dart {

/// Sets the coordinates' `time`, `run` and `lead`. Refuses a time that may be either the start of a forecast
/// or when it is valid.
void find_time_roles(const Candidates& candidates, Coordinates& found);

}  // namespace dart
