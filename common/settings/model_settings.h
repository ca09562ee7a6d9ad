#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/settings/setting.h"

// The `models` section. Defaults stand here; meanings and limits stand in model_settings.cpp.
namespace dart {

/// The temperatures that a setting may hold, in kelvin.
constexpr double kColdest = 100;
constexpr double kWarmest = 400;

struct ForestSettings {
  int trees = 100;
  int depth = 20;
  int least_leaf = 5;
  int pixels = 500'000;
};

struct SvrSettings {
  int pixels = 5000;
  std::vector<double> c{0.1, 1, 10};
  std::vector<double> epsilon{0.1, 0.2};
  std::vector<double> gamma{0, 0.01};
};

struct EnsembleSettings {
  std::string kind;  ///< empty for a single forecast
  int members = 10;
  double sigma = -1;
  std::string group;
  std::string tensors = "all";
  int refresh_every = 0;
  double input_noise = 0;
  int tune_scenes = 50;
};

struct ModelSettings {
  std::string arch = "dart";
  std::vector<std::string> inputs{"t500", "t850", "rh700", "w500"};
  int seed = 0;
  fs::path borrow;

  std::string grid = "target";
  int width = 32;
  int levels = 0;
  std::string loss = "tiered";
  double beta = 1.2;
  double background_weight = 0.5;
  double sum_weight = 0.4;
  double background_k = 225;
  std::vector<double> tiers_k{220, 210};
  std::vector<double> tier_weights{10, 25};
  double ssim_weight = 0.2;
  double gradient_weight = 0.2;
  std::string sampler = "weighted";
  double sampler_k = 220;
  double sampler_floor = 0.1;
  double learning_rate = 1e-4;
  int halve_rate_every = 0;
  double weight_decay = 0.01;
  double average_epochs = 0;
  std::optional<bool> mirror = false;
  double clip_norm = 1;
  int batch_size = 8;
  int epochs = 50;
  int patience = 10;
  double min_gain = 1e-4;
  std::string precision = "auto";

  ForestSettings forest;
  SvrSettings svr;

  std::vector<std::string> from;
  EnsembleSettings ensemble;

  std::string entry;  ///< its name in pipeline.yaml, which the models of a sweep share

  [[nodiscard]] bool has_tiers() const { return loss == "tiered"; }

  /// The stage that makes it: train, baseline or tune.
  [[nodiscard]] std::string_view maker() const;
};

using Models = std::map<std::string, ModelSettings>;

bool is_classical(std::string_view arch);

/// Every setting that a model can have.
Settings declare(ModelSettings& model);

/// The resolved values of those that bear on this model, as records hold them.
Json values_of(ModelSettings model);

/// The `models` section, with each sweep expanded. `predictors` are the study's.
Models read_models(const Json& section, const std::vector<std::string>& predictors, const fs::path& base);

}  // namespace dart
