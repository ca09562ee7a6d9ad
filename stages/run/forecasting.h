#pragma once

#include "common/stage/stage.h"

namespace dart {

/// Brings one run's products up to date, and then removes the runs that forecast.keep does not keep.
void run_forecast(Stage& stage, const std::string& run);

/// Forecasts each run of a range, written FIRST..LAST. Then fetches their images, and scores and calibrates
/// by lead time.
void run_hindcast(Stage& stage, const std::string& range);

}  // namespace dart
