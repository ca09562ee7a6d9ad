#include "common/dataset/attribution.h"

#include <algorithm>
#include <cmath>

#include "common/core/csv.h"
#include "common/core/text.h"
#include "common/dataset/weather_model.h"

namespace dart {
namespace {

/// An earlier release left no file of its own, but its manifest names the platforms. One that was
/// written beside samples from elsewhere may list only their times.
Json read_producers(const Layout& layout) {
  if (fs::exists(layout.attribution())) return read_json(layout.attribution());
  Producers producers;
  if (fs::exists(layout.manifest())) {
    for (const CsvRow& row : read_csv(layout.manifest(), {"timestamp"}))
      producers.add_scene(row.contains("satellite") ? row.at("satellite") : "", "", std::nullopt);
  }
  return producers.json();
}

std::optional<double> satellite_in(const Json& json) {
  return json.contains("satellite_longitude")
             ? std::optional<double>(json["satellite_longitude"].get<double>())
             : std::nullopt;
}

}  // namespace

void Producers::add_scene(const std::string& platform, const std::string& producer,
                          std::optional<double> longitude) {
  if (platform == "Himawari-8" || platform == "Himawari-9") {
    observations.insert("JMA");
    longitude = longitude.value_or(kHimawariLongitude);
  }
  if (!producer.empty()) observations.insert(producer);
  satellite_longitudes.insert(longitude);
}

std::optional<double> Producers::satellite_longitude() const {
  constexpr double kMostDrift = 5;  // degrees; a cloud top seems to move by some 3 km
  if (satellite_longitudes.empty() || satellite_longitudes.contains(std::nullopt)) return std::nullopt;
  const double first = **satellite_longitudes.begin();
  const bool agree = std::ranges::all_of(satellite_longitudes, [&](std::optional<double> other) {
    return std::abs(std::remainder(*other - first, 360)) <= kMostDrift;
  });
  return agree ? std::optional(tidy_degrees(first)) : std::nullopt;
}

Json Producers::json() const {
  Json stored{{"predictors", predictors}, {"observations", observations}};
  if (const auto longitude = satellite_longitude()) stored["satellite_longitude"] = *longitude;
  return stored;
}

void to_json(Json& json, const Attribution& attribution) {
  json = {{"credits", attribution.credits}};
  if (attribution.satellite_longitude) json["satellite_longitude"] = *attribution.satellite_longitude;
}

void from_json(const Json& json, Attribution& attribution) {
  attribution = {satellite_in(json), json.at("credits")};
}

std::string credit_for(const std::string& producer, bool is_reanalysis) {
  const std::string name = lower(producer);
  const auto is_any = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return name.contains(word); });
  };
  if (is_any({"ecmwf", "european centre for medium", "copernicus climate"})) {
    return is_reanalysis
               ? "Contains modified Copernicus Climate Change Service information (ERA5, CC BY 4.0)."
               : "Contains modified data of ECMWF (ecmwf.int), under CC BY 4.0 "
                 "(creativecommons.org/licenses/by/4.0).";
  }
  if (is_any({"jma", "japan meteorological agency"}))
    return "Contains modified data of the Japan Meteorological Agency (JMA).";
  if (is_any({"noaa", "ncep", "us national weather service"})) return "Contains modified data from NOAA.";
  if (trim(producer).empty()) return "";
  return fmt::format("Contains modified data from {}.", excerpt(trim(centre_of(producer)), 120));
}

Attribution study_attribution(Stage& stage) {
  const Study& study = stage.study();
  Json producers = read_producers(stage.layout());
  if (study.era5.uses("cds")) producers["predictors"].push_back("ECMWF");
  if (!study.observes() && study.himawari.uses("noaa")) producers["observations"].push_back("NOAA");
  Attribution attribution{satellite_in(producers)};
  for (const std::string producer : producers.at("predictors"))
    attribution.credits.insert(credit_for(producer, study.era5.run.empty()));
  for (const std::string producer : producers.at("observations"))
    attribution.credits.insert(credit_for(producer, true));
  attribution.credits.erase("");
  return attribution;
}

Attribution attribution_to_store(Stage& stage, const std::string& model) {
  Attribution attribution = study_attribution(stage);
  for (const std::string& source : stage.study().sources_of(model)) {
    if (stage.study().models.at(source).borrow.empty()) continue;
    const Json card = read_json(stage.input(stage.layout().model(source)));
    if (!card.contains("attribution")) continue;
    Attribution lenders = card["attribution"];
    attribution.credits.merge(lenders.credits);
    // At home it draws clouds where the satellite that it learnt from saw them.
    if (lenders.satellite_longitude && card.value("/borrowed/overlaps"_json_pointer, false))
      attribution.satellite_longitude = lenders.satellite_longitude;
  }
  return attribution;
}

Attribution stored_attribution(Stage& stage, const std::string& model) {
  const Layout layout = stage.layout();
  if (fs::exists(layout.calibration_span(model))) {
    const Json span = read_json(layout.calibration_span(model));
    if (span.contains("attribution")) return span["attribution"];
  }
  Attribution attribution = attribution_to_store(stage, model);
  if (fs::exists(layout.manifest()) || stage.study().observes()) return attribution;
  // Only an earlier release's model is at hand. Its imagery was Himawari's, if that sees the region.
  constexpr double kWidestView = 70;
  const Json card = read_json(stage.input(layout.model(stage.study().sources_of(model).front())));
  const std::vector<double> longitudes = card.at("target_grid").at("longitudes");
  if (std::ranges::all_of(longitudes, [&](double longitude) {
        return std::abs(std::remainder(longitude - kHimawariLongitude, 360)) < kWidestView;
      })) {
    attribution.satellite_longitude = kHimawariLongitude;
    attribution.credits.insert(credit_for("JMA", true));
  }
  return attribution;
}

}  // namespace dart
