#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/stage/stage.h"

// From the thresholds that a user typed, or left out, to values of the quantity.
namespace dart {

/// The values at some percentiles, each from 0 to 100.
using Percentiles = std::function<std::vector<double>(const std::vector<double>& percents)>;

/// Those that `resolve_thresholds` will ask for. Empty if it needs none.
std::vector<double> wanted_percents(const VerifySettings& settings, const Target& target);

/// In the order typed, each once, and with the headline among them.
Thresholds resolve_thresholds(const VerifySettings& settings, const Target& target,
                              const Percentiles& percentiles);

/// The `verify` section with these thresholds in place of the typed ones, as records hold it.
Json verify_values(Stage& stage, const Thresholds& thresholds);

/// From the study's data set. The quantity has its transform settled.
Thresholds read_thresholds(Stage& stage);

/// What a model's calibration keeps of the data set, so that a forecast can do without it.
Json threshold_basis(Stage& stage);

/// From that alone.
Thresholds read_thresholds(Stage& stage, const std::string& model);

}  // namespace dart
