#pragma once

#include "common/dataset/thresholds.h"
#include "stages/calibrate/ensemble_fit.h"

namespace dart {

/// Fits the calibration of some scenes, and writes it under calibration/`folder`.
void write_calibration(Stage& stage, const std::string& folder, const Validation& validation,
                       const Thresholds& events, Outputs& out);

/// On the validation split.
void calibrate_models(Stage& stage);

/// On a hindcast, for each day of lead time that has enough scenes.
void calibrate_leads(Stage& stage);

}  // namespace dart
