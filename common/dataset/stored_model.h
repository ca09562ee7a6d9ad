#pragma once

#include "common/dataset/forecast_run.h"

// What a forecast needs to know of a model, without its training data.
namespace dart {

/// The grids, the quantity and all the inputs of these models, which must agree in the first two. Refuses
/// settings that they were not trained with.
SampleGrids grids_for_forecast(Stage& stage, const std::vector<std::string>& names);

bool is_trained_on_rivers(Stage& stage, const std::string& name);

/// Whether any of these models is to be trusted in atmospheric rivers only.
bool is_gated(Stage& stage, const std::vector<std::string>& names);

/// With every step assessed, if the gate was there for other models only.
ForecastRun as_gated_for(Stage& stage, ForecastRun run, const std::string& name);

/// For a model of daily observations, the time of day of the weather that it learnt from.
std::optional<std::chrono::seconds> learnt_time_of_day(Stage& stage, const std::string& name);

/// A hash of all that decides a model's forecasts, which ties a hindcast's calibration to it.
std::string model_fingerprint(const Study& study, const std::string& name);

/// The remarks on the data that a model was trained on, and the study's own.
std::vector<std::string> model_notes(Stage& stage, const std::string& name);

}  // namespace dart
