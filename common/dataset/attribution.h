#pragma once

#include <optional>
#include <set>
#include <string>

#include "common/stage/stage.h"

// Where a study's data come from, from the scenes to the products: whom to credit, and which satellite saw
// them.
namespace dart {

constexpr double kHimawariLongitude = 140.7;

/// manifest/attribution.json: what the paired scenes and months say of themselves.
struct Producers {
  std::set<std::string> predictors;
  std::set<std::string> observations;
  std::set<std::optional<double>> satellite_longitudes;  ///< nothing for scenes that name none

  void add_scene(const std::string& platform, const std::string& producer, std::optional<double> longitude);

  /// Nothing unless every scene names one, and they agree.
  [[nodiscard]] std::optional<double> satellite_longitude() const;
  [[nodiscard]] Json json() const;
};

/// `attribution` in model.json, and in the calibration's span.json.
struct Attribution {
  std::optional<double> satellite_longitude;
  std::set<std::string> credits;
};

void to_json(Json& json, const Attribution& attribution);
void from_json(const Json& json, Attribution& attribution);

/// The sentence that credits a producer, as its files name it. Empty if they name none.
std::string credit_for(const std::string& producer, bool is_reanalysis);

/// Of the study's own data.
Attribution study_attribution(Stage& stage);

/// Of those, and of the data that a model learnt from if it was borrowed.
Attribution attribution_to_store(Stage& stage, const std::string& model);

/// As the model was last calibrated, which takes no training to bring up to date.
Attribution stored_attribution(Stage& stage, const std::string& model);

}  // namespace dart
