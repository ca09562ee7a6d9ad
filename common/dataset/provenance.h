#pragma once

#include "common/dataset/forecast_run.h"

// A calibration's provenance.json holds the hashes of its own files and of the model that it was fitted to,
// so that a forecast can check both in a folder that has no records.
namespace dart {

/// The model's files and the settings that gave its forecast for this validation time.
Json forecast_origin(Stage& stage, const std::string& name, Time time);

/// The last thing that a calibration's job writes. `origin` is null for a lead time's, whose hindcast.json
/// names its model.
void write_provenance(Stage& stage, const std::string& folder, const Json& origin, Outputs& out);

/// Refuses weights that are not those which were stored.
void check_weights(Stage& stage, const std::string& name);

/// Also refuses a calibration that is damaged, or was fitted to other files.
void check_stored_model(Stage& stage, const std::string& name);

/// Also refuses a run that was forecast with other files or settings than the calibration's.
void check_forecast(Stage& stage, const std::string& name, const ForecastRun& run);

}  // namespace dart
