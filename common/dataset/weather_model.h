#pragma once

#include <string>

#include "common/stage/stage.h"

// The names under which weather models' runs, hindcasts and calibrations are kept. No two share one.
namespace dart {

/// What tells the settings' weather model from others. Files without a label are told by their paths, less
/// any dates.
std::string source_identity(const Study& study);

/// The centre alone, of a producer that GRIB files name with its generating process.
std::string centre_of(const std::string& producer);

/// The label or else the source, with a suffix if another weather model has claimed that.
std::string source_name(const Study& study);

/// The same, which from now on is this weather model's.
std::string claim_source_name(Stage& stage);

}  // namespace dart
