#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/arrays/grid.h"
#include "common/settings/setting.h"

// pipeline.yaml as plain structs. Defaults stand here; meanings and limits stand in study.cpp.
namespace dart {

struct RegionSettings {
  Box box{.north = 27, .south = 20, .west = 88, .east = 93};
  double step = 0.02;
  fs::path path;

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

struct ModelSettings {
  std::string arch = "dart";
  std::string grid = "target";
  std::vector<std::string> inputs{"t500", "t850", "rh700", "w500"};
  int width = 32;
  int levels = 0;

  std::string loss = "tiered";
  double beta = 1.2;
  double background_weight = 0.5;
  double sum_weight = 0.4;
  double background_k = 225;
  std::vector<double> tiers_k{220, 210};
  std::vector<double> tier_weights{10, 25};

  std::string sampler = "weighted";
  double sampler_k = 220;
  double sampler_floor = 0.1;

  double learning_rate = 1e-4;
  int halve_rate_every = 0;
  double weight_decay = 0.01;
  double clip_norm = 1;
  int batch_size = 8;
  int epochs = 50;
  int patience = 10;
  double min_gain = 1e-4;
  std::string precision = "auto";
  int seed = 0;
};

struct VerifySettings {
  std::vector<double> thresholds{230, 220, 210};
  double headline = 220;
};

struct Study {
  fs::path workdir = "work";
  std::string note;
  RegionSettings region;
  PeriodSettings period;
  CatalogSettings catalog;
  Era5Settings era5;
  HimawariSettings himawari;
  NetworkSettings network;
  SplitSettings split;
  std::string device = "auto";
  std::map<std::string, ModelSettings> models{{"dart", {}}};
  VerifySettings verify;
};

/// Every setting but the models'. Relative paths start from `base`.
Settings declare(Study& study, const fs::path& base);
Settings declare(ModelSettings& model);

/// Resolved values, as records hold them.
Json values_of(Study study);
Json values_of(ModelSettings model);

/// The whole study with every default and path resolved, which reads back as a pipeline.yaml.
Json frozen(const Study& study);

/// Reads `file` (none if empty), applies each key.path=value in `overrides`, and checks the whole.
Study load_study(const fs::path& file, const std::vector<std::string>& overrides);

/// Brings a region across the date line to east > west, and refuses an empty or oversized one.
void settle_region(RegionSettings& region);

/// The JSON Schema of pipeline.yaml.
Json study_schema();

}  // namespace dart
