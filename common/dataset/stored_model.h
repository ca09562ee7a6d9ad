#pragma once

#include "common/dataset/model_card.h"

// What a forecast needs to know of a model, without its training data.
namespace dart {

/// The grids, the quantity and all the inputs of these models, which must agree in the first two. Refuses
/// settings that they were not trained with.
SampleGrids grids_for_forecast(Stage& stage, const std::vector<std::string>& names);

/// Whether any of these models was trained on chosen events, and not on all times.
bool is_trained_on_events(Stage& stage, const std::vector<std::string>& names);

/// A hash of all that decides a model's forecasts, which ties a hindcast's calibration to it.
std::string model_fingerprint(const Study& study, const std::string& name);

/// The remarks on the data that a model was trained on, and the study's own.
std::vector<std::string> model_notes(Stage& stage, const std::string& name);

}  // namespace dart
