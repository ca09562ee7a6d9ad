#pragma once

#include "common/stage/stage.h"

namespace dart {

/// What model.json says of the study's data, so that forecasts stay labelled where those are not at hand.
/// None of it shapes the weights.
Json model_labels(Stage& stage);

/// Runs a job that fits a model, with the labels among its settings. If they alone have changed, model.json
/// takes the new ones and nothing is fitted again.
void run_fitting_job(Stage& stage, const Job& fit);

}  // namespace dart
