#pragma once

#include "common/core/time.h"

namespace dart {

/// The value of hour_sin, hour_cos, season_sin or season_cos. The hour is UTC, and the year starts on 1
/// January.
float clock_value(std::string_view channel, Time time);

}  // namespace dart
