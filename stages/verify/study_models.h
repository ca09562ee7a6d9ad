#pragma once

#include "common/stage/stage.h"
#include "stages/verify/scorer.h"

namespace dart {

/// Scores each model on the test split, raw and calibrated, beside the references.
void verify_models(Stage& stage, const MetricChoice& choice);

/// Scores each model's hindcast at each lead time.
void verify_leads(Stage& stage, const std::string& metrics);

}  // namespace dart
