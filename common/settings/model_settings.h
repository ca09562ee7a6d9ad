#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/settings/setting.h"

// The `models` section. Defaults stand here; meanings and limits stand in model_settings.cpp.
namespace dart {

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
  int cell_features = 0;
  int whole_map = 0;
  double dropout = 0;
  std::string loss = "tiered";
  double beta = 1.2;
  double background_weight = 0.5;
  double sum_weight = 0.4;
  // Values of the observed quantity. Those that are unset follow from the study's thresholds.
  std::optional<double> background_k = 225;
  std::vector<double> tiers_k{220, 210};
  std::vector<double> tier_weights{10, 25};
  double ssim_weight = 0.2;
  double gradient_weight = 0.2;
  std::string sampler = "weighted";
  std::optional<double> sampler_k = 220;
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
  std::vector<double> ridge_penalties{1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100};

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

/// `hour` and `season` go round, so each becomes two channels: hour_sin and hour_cos.
std::vector<std::string> channels_of(const std::vector<std::string>& predictors);
bool is_clock_channel(std::string_view channel);
/// The static fields that are known by name.
bool is_terrain(std::string_view channel);

/// What the models' defaults and paths depend on.
struct ModelContext {
  std::vector<std::string> predictors;
  bool observes = false;  ///< anything but the paper's Himawari imagery
  fs::path base;
};

/// The `models` section, with each sweep expanded.
Models read_models(const Json& section, const ModelContext& context);

}  // namespace dart
