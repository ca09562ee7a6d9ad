#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/arrays/grid.h"
#include "common/arrays/target.h"
#include "common/settings/model_settings.h"

// pipeline.yaml as plain structs. Defaults stand here; meanings and limits stand in study.cpp.
namespace dart {

struct RegionSettings {
  Box box{.north = 27, .south = 20, .west = 88, .east = 93};
  double step = 0.02;
  fs::path path;
  std::optional<double> margin;

  [[nodiscard]] Grid grid() const { return Grid::regular(box, step); }
};

struct PeriodSettings {
  Time start = std::chrono::sys_days{std::chrono::year{2015} / 7 / 7};
  Time end = std::chrono::sys_days{std::chrono::year{2024} / 1 / 1} - std::chrono::seconds{1};
  int every_hours = 6;
};

struct CatalogSettings {
  std::vector<fs::path> path;
  fs::path times;
  std::vector<fs::path> detect;

  [[nodiscard]] bool chooses_rivers() const { return !path.empty() || !detect.empty(); }
  /// Otherwise the study takes every step of its period.
  [[nodiscard]] bool chooses_events() const { return chooses_rivers() || !times.empty(); }
};

struct RiverSettings {
  double ivt = 250;
  double length_km = 2000;
  double aspect = 2;
};

/// Where a stage's data come from: the user's files, a service, or both.
struct SourceSettings {
  std::vector<std::string> source;
  std::vector<fs::path> path;
  std::string url;
  int parallel_requests = 4;

  [[nodiscard]] bool uses(std::string_view name) const;
};

struct Era5Settings : SourceSettings {
  std::vector<std::string> variables{"ivt", "t500", "t850", "rh700", "w500"};
  double margin = 1.0;
  int member = -1;
  std::string run;

  Era5Settings() { source = {"cds"}; }
};

struct HimawariSettings : SourceSettings {
  int band = 8;
  std::string variable;
  fs::path cache;
  double max_missing = 0.1;

  HimawariSettings() {
    source = {"noaa"};
    url = "https://{bucket}.s3.amazonaws.com";
  }
};

/// What the user says of the observed quantity. The rest comes from its preset, or from the files.
struct QuantitySettings {
  std::string name;
  std::string units;
  std::string event;
  std::optional<double> least;
  std::optional<double> most;
  std::string transform;
};

struct ObservationSettings : SourceSettings {
  bool given = false;  ///< the study has this section, in place of `himawari`
  std::string variable;
  double max_missing = 0.1;
  QuantitySettings quantity;

  ObservationSettings() { source = {"files"}; }
};

struct NetworkSettings {
  int tries = 8;
  double first_wait_s = 0.5;
  int timeout_s = 60;
};

struct SplitSettings {
  ShareOrTime val = 0.1;
  ShareOrTime test = 0.1;
  int gap_hours = 24;
};

struct VerifySettings {
  std::vector<Threshold> thresholds;  ///< as typed; common/dataset/thresholds.h resolves them
  std::optional<Threshold> headline;
  std::vector<double> scales{1, 5, 11, 25, 51, 101};
  int object_pixels = 16;
  int episode_gap_hours = 24;
  int episode_hours = 120;
  int draws = 1000;
};

struct ReportSettings {
  std::vector<Time> cases;
};

struct ForecastSettings {
  std::string source = "ifs";
  std::vector<fs::path> path;
  std::string label;
  std::vector<std::string> url{"https://data.ecmwf.int/forecasts",
                               "https://ecmwf-forecasts.s3.eu-central-1.amazonaws.com",
                               "https://storage.googleapis.com/ecmwf-open-data"};
  int parallel_requests = 4;
  int hours = 240;
  int every_hours = 6;
  int members = 51;
  std::optional<bool> gate;
  double warning_margin_k = 0;
  fs::path districts;
  std::string district_field;
  std::optional<double> satellite_longitude;
  int keep = 0;
  int hindcast_every_hours = 24;
};

struct Study {
  fs::path workdir = "work";
  std::string note;
  RegionSettings region;
  PeriodSettings period;
  CatalogSettings catalog;
  Era5Settings era5;
  HimawariSettings himawari;
  ObservationSettings observations;
  NetworkSettings network;
  SplitSettings split;
  std::string device = "auto";
  Models models{{"dart", {}}};
  VerifySettings verify;
  ReportSettings report;
  ForecastSettings forecast;
  RiverSettings river;

  [[nodiscard]] bool observes() const { return observations.given; }
  [[nodiscard]] double max_missing() const {
    return observes() ? observations.max_missing : himawari.max_missing;
  }

  /// The trained models that a model's forecasts come from: itself, unless it is an ensemble of others.
  [[nodiscard]] std::vector<std::string> sources_of(const std::string& name) const {
    return models.at(name).from.empty() ? std::vector{name} : models.at(name).from;
  }
};

/// Every setting but the models'. Relative paths start from `base`.
Settings declare(Study& study, const fs::path& base);

/// Resolved values, as records hold them.
Json values_of(Study study);

/// The whole study with every default and path resolved, which reads back as a pipeline.yaml.
Json frozen(const Study& study);

/// Reads `file` (none if empty), applies each key.path=value in `overrides`, and checks the whole.
Study load_study(const fs::path& file, const std::vector<std::string>& overrides);

/// Brings a region across the date line to east > west, and refuses an empty or oversized one.
void settle_region(RegionSettings& region);

/// The quantity that the settings state, in files of these units, which may be empty. Stated units win.
Target stated_target(const QuantitySettings& stated, const std::string& file_units);

/// Refuses a value that the quantity cannot take.
void check_level(const std::string& setting, double value, const Target& target);
/// The same for every threshold in the settings.
void check_levels(const Study& study, const Target& target);

/// The JSON Schema of pipeline.yaml.
Json study_schema();

}  // namespace dart
