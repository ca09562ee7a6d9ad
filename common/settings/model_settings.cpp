#include "common/settings/model_settings.h"

#include <algorithm>
#include <ranges>

#include "common/core/text.h"
#include "common/settings/sweep.h"

namespace dart {
namespace {

Setting declare_arch(ModelSettings& model) {
  return choice_setting(
      "arch", model.arch,
      {"dart", "unet", "attention-unet", "resnet-unet", "light-cnn", "mos", "ridge", "forest", "svr",
       "bicubic"},
      "A network: `dart`, `unet`, `attention-unet`, `resnet-unet` or `light-cnn`. Or a classical method: "
      "`mos`, `ridge`, `forest`, `svr` or `bicubic`.");
}

Setting declare_seed(ModelSettings& model) {
  return integer_setting("seed", model.seed, 0, 2000000000,
                         "Seeds every random choice: first weights, samples and members.");
}

Settings declare_basics(ModelSettings& model) {
  return {
      declare_arch(model),
      names_setting("inputs", model.inputs, {},
                    "The predictors it reads. By default all of `era5.variables`, but for `dart` not `ivt`."),
      declare_seed(model)};
}

Settings declare_network(ModelSettings& model) {
  return {
      choice_setting("grid", model.grid, {"target", "coarse"},
                     "Where a network runs: `target`, as in the paper, or `coarse`, on the ERA5 grid, which "
                     "is the default with `observations`."),
      integer_setting(
          "width", model.width, 1, 512,
          "Channels of the first level; each level doubles them. 64 for a U-Net on the target grid."),
      integer_setting(
          "levels", model.levels, 0, 8,
          "Halvings of the grid. 0 means 4 for `dart` on the target grid and 3 for the others; on the "
          "coarse grid, as many as its size allows, up to 2."),
      integer_setting(
          "cell_features", model.cell_features, 0, 256,
          "Each cell of the target grid learns a gain, an offset, and weights on this many features "
          "of the whole map. 0 only interpolates. 16 for `dart` on the coarse grid, with `observations` or "
          "with terrain among its inputs."),
      integer_setting(
          "whole_map", model.whole_map, 0, 64,
          "Those features are read from the network's deepest map, averaged down to at most this many nodes "
          "a side. 12 where there are any; 0 leaves each cell only its gain and offset."),
      number_setting("dropout", model.dropout, 0, 0.9,
                     "The rate of dropout on that map, in training. 0.5 on the coarse grid."),
      choice_setting(
          "loss", model.loss, {"tiered", "mse", "aggressive", "conservative", "structural"},
          "`tiered` (the paper's `aggressive`) or `mse` (its `conservative`), on DART's extreme "
          "decoder or on another network's one output. Or `structural`: MSE, SSIM and Sobel "
          "gradients, the default of the other networks. With `observations` DART's default is `mse`."),
      numbers_setting("tiers_k", model.tiers_k, -kAnyAmount, kAnyAmount,
                      "Bounds of the tiered loss, in the quantity's units. With `observations`, the headline "
                      "threshold and the next."),
      numbers_setting("tier_weights", model.tier_weights, 0, 1e6,
                      "Their weights. A pixel takes that of its most extreme tier, or 1.", true),
      choice_setting(
          "sampler", model.sampler, {"weighted", "uniform"},
          "`weighted` draws with replacement, favouring scenes with events; `uniform` shuffles, and is "
          "the default of the other networks, and with `observations`."),
      optional_number_setting("sampler_k", model.sampler_k,
                              "A scene's weight is the floor plus its share of pixels that reach this. With "
                              "`observations`, the headline threshold."),
      number_setting("sampler_floor", model.sampler_floor, 1e-6, 1000,
                     "The weight of a scene with no such pixel."),
      number_setting("learning_rate", model.learning_rate, 0, 1e30,
                     "AdamW's rate. 0.001 on the coarse grid."),
      integer_setting("halve_rate_every", model.halve_rate_every, 0, 100000,
                      "Epochs between halvings of the rate; 0 keeps it."),
      number_setting("weight_decay", model.weight_decay, 0, 10, "AdamW's weight decay."),
      number_setting("average_epochs", model.average_epochs, 0, 1000,
                     "Validate and keep a moving average of the weights over about this many epochs; 0 keeps "
                     "none. 1 on the coarse grid, or 2 with `observations`."),
      switch_setting("mirror", model.mirror,
                     "Also train on mirrored scenes, which the network is told are mirrored. `true` on a "
                     "coarse grid that is at least 8 nodes a side."),
      number_setting("clip_norm", model.clip_norm, 1e-6, 1e6, "The gradient's norm is clipped to this."),
      integer_setting("batch_size", model.batch_size, 0, 4096,
                      "Samples in a step. 0, the default with `observations`, takes 8 to 32 as the training "
                      "split grows."),
      integer_setting(
          "epochs", model.epochs, 1, 100000,
          "The most epochs; 25 for the other networks. Raising it continues from the checkpoint."),
      integer_setting("patience", model.patience, 1, 100000,
                      "Stop after this many epochs without a gain; 7 for the other networks, and 5 for "
                      "`dart` with `observations`."),
      number_setting("min_gain", model.min_gain, 0, 1e6, "The least fall in validation loss that is a gain."),
      choice_setting("precision", model.precision, {"auto", "float32", "bfloat16"},
                     "Of training: `float32`, mixed `bfloat16`, or `auto` for the latter on CUDA only."),
  };
}

Settings declare_decomposition(ModelSettings& model) {
  return {
      number_setting("beta", model.beta, 0, 1000, "Weight of DART's extreme decoder's loss."),
      number_setting("background_weight", model.background_weight, 0, 1000,
                     "Weight of the background decoder's loss."),
      number_setting("sum_weight", model.sum_weight, 0, 1000, "Weight of the loss on their sum."),
      optional_number_setting("background_k", model.background_k,
                              "The background is the truth, held no more extreme than this. With "
                              "`observations`, halfway between the headline threshold and the one before."),
  };
}

Settings declare_structural_loss(ModelSettings& model) {
  return {number_setting("ssim_weight", model.ssim_weight, 0, 0.5,
                         "Weight of 1 - SSIM in the `structural` loss. MSE takes what the two leave of 1."),
          number_setting("gradient_weight", model.gradient_weight, 0, 0.5,
                         "Weight of the Sobel gradients' error in it.")};
}

Settings declare_forest(ForestSettings& forest) {
  return {integer_setting("forest.trees", forest.trees, 1, 10000, "Trees of the random forest."),
          integer_setting("forest.depth", forest.depth, 1, 30, "Their greatest depth."),
          integer_setting("forest.least_leaf", forest.least_leaf, 1, 1000000, "The fewest pixels in a leaf."),
          integer_setting("forest.pixels", forest.pixels, 100, 5000000,
                          "Training pixels, equally from 20 quantile bins of the target.")};
}

Settings declare_ridge(ModelSettings& model) {
  return {
      numbers_setting("ridge.penalties", model.ridge_penalties, 1e-9, 1e9,
                      "Penalties to try on the squared slopes, against the mean squared error. Generalised "
                      "cross-validation on the training split picks one.")};
}

Settings declare_svr(SvrSettings& svr) {
  return {
      integer_setting(
          "svr.pixels", svr.pixels, 30, 100000,
          "Training pixels of the SVR. Fitting grows with their square, and forecasting with their number."),
      numbers_setting("svr.c", svr.c, 1e-6, 1e6,
                      "Costs to try. Three-fold cross-validation picks among all combinations."),
      numbers_setting("svr.epsilon", svr.epsilon, 0, 10,
                      "Widths of the tube to try, in deviations of the target."),
      numbers_setting("svr.gamma", svr.gamma, 0, 1000,
                      "Kernel coefficients to try. 0 means 1 / (features x variance).")};
}

Settings declare_ensemble(EnsembleSettings& ensemble) {
  return {choice_setting("ensemble", ensemble.kind, {"spw", "noise", "seeds", "crps"},
                         "`spw` perturbs the weights of `from`, and is its default. `noise` adds noise that "
                         "is fitted to its errors. `seeds` joins several models. `crps` trains a "
                         "probabilistic DART, and takes no `from`."),
          integer_setting("members", ensemble.members, 2, 1000,
                          "The size of the ensemble. With `seeds` it is the number of models."),
          number_setting("input_noise", ensemble.input_noise, 0, 10,
                         "Smooth noise on each member's inputs, in their deviations. It is a stand-in, used "
                         "where the data have no members.")};
}

Settings declare_derivation(ModelSettings& model) {
  return {
      lines_setting("from", model.from,
                    "The trained model that an ensemble is made of. For `seeds`, a list of them or a sweep."),
      integer_setting("tune_scenes", model.ensemble.tune_scenes, 1, 1000,
                      "The most validation scenes that `dart-tune` uses, evenly spaced.")};
}

Settings declare_perturbation(EnsembleSettings& ensemble) {
  return {
      number_setting("sigma", ensemble.sigma, -1, 100,
                     "The relative size of SPW's noise. -1 leaves it to `dart-tune`."),
      text_setting("group", ensemble.group,
                   "What takes the noise: `all`, `encoder`, `bottleneck`, `decoder`, `background`, "
                   "`extreme`, a pattern like `encoder.1.*`, or the activations at `coarse` or `coarse-wide` "
                   "scales. By default it is tuned with `sigma`, or else `all`."),
      choice_setting("tensors", ensemble.tensors, {"all", "kernels"},
                     "`kernels` spares the group's biases and normalisation gains."),
      integer_setting(
          "refresh_every", ensemble.refresh_every, 0, 100000,
          "Steps of `period.every_hours` between new draws of the noise. 0 keeps one draw for all times.")};
}

Setting declare_borrow(ModelSettings& model, const fs::path& base) {
  return path_setting("borrow", model.borrow, base,
                      "The folder of a model that another study trained, to be calibrated and scored on this "
                      "one's region. It takes no other setting.");
}

Settings joined(std::initializer_list<Settings> lists) {
  Settings all;
  for (const Settings& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Settings declare_all(ModelSettings& model, const fs::path& base) {
  return joined({declare_basics(model),
                 {declare_sweep(), declare_borrow(model, base)},
                 declare_network(model),
                 declare_decomposition(model),
                 declare_structural_loss(model),
                 declare_forest(model.forest),
                 declare_ridge(model),
                 declare_svr(model.svr),
                 declare_ensemble(model.ensemble),
                 declare_derivation(model),
                 declare_perturbation(model.ensemble)});
}

/// The paper trains its other architectures in another way than DART. The coarse grid is ours, with what did
/// best on validation.
ModelSettings defaults_for(ModelSettings typed, const Json& tree, const ModelContext& context) {
  ModelSettings model;
  model.inputs = context.predictors;
  if (typed.arch == "dart" && model.inputs.size() > 1) std::erase(model.inputs, "ivt");
  if (const auto paper = ModelSettings().inputs;
      typed.arch == "dart" && std::ranges::is_permutation(model.inputs, paper))
    model.inputs = paper;
  if (context.observes) {
    if (!tree.contains("grid")) typed.grid = model.grid = "coarse";
    model.background_k = model.sampler_k = std::nullopt;
    model.tiers_k = model.tier_weights = {};
    model.loss = "mse";
    model.sampler = "uniform";
    model.batch_size = 0;
    model.patience = 5;
  }
  if (typed.grid == "coarse") {
    model.learning_rate = 1e-3;
    model.average_epochs = context.observes ? 2 : 1;
    model.mirror = std::nullopt;
    // On the only pairs of imagery that we have, weights for each cell did worse on validation.
    const bool is_local =
        context.observes ||
        std::ranges::any_of(tree.contains("inputs") ? typed.inputs : model.inputs, is_terrain);
    model.cell_features =
        tree.contains("cell_features") ? typed.cell_features : (typed.arch == "dart" && is_local ? 16 : 0);
    if (model.cell_features > 0) model.whole_map = 12;
    model.dropout = 0.5;
  }
  if (typed.ensemble.kind == "crps") model.sampler = "uniform";  // or its probabilities would lean to events
  if (typed.arch == "dart") return model;
  model.width = typed.arch == "light-cnn" || typed.grid == "coarse" ? 32 : 64;
  model.loss = "structural";
  model.sampler = "uniform";
  model.epochs = 25;
  model.patience = 7;
  return model;
}

/// Settings that would be ignored here mean that the user wanted something else.
void settle_ensemble(ModelSettings& model, const Json& tree) {
  std::string& kind = model.ensemble.kind;
  if (kind.empty() && !model.from.empty()) kind = "spw";
  if (model.from.empty() != (kind.empty() || kind == "crps"))
    throw InputError(
        "models.{}: `ensemble: {}` {}", model.entry, kind,
        kind == "crps" ? "is trained, and takes no `from`" : "needs `from`, the name of a trained model");
  if (kind == "crps" && model.arch != "dart")
    throw InputError("models.{}: `ensemble: crps` needs `arch: dart`", model.entry);
  if (model.ensemble.sigma < 0 && model.ensemble.sigma != -1)
    throw InputError("models.{}.sigma: give 0 or more, or leave it out to have it tuned", model.entry);
  const Json used = values_of(model);
  const Json of_ensembles = setting_values(joined(
      {declare_ensemble(model.ensemble), declare_derivation(model), declare_perturbation(model.ensemble)}));
  for (const auto& [key, value] : tree.items()) {
    if (used.contains(key) || value.is_null() || (model.from.empty() && !of_ensembles.contains(key)))
      continue;
    throw InputError(
        "models.{}.{}: it has no effect on {}", model.entry, key,
        kind.empty() ? "a single forecast; also set `from` and `ensemble`" : "`ensemble: " + kind + "`");
  }
}

/// Puts each sweep's models in place of its name.
void resolve_sources(ModelSettings& model, const Models& models) {
  std::vector<std::string> sources;
  for (const std::string& wanted : model.from) {
    const size_t before = sources.size();
    for (const auto& [name, other] : models) {
      if (name != wanted && other.entry != wanted) continue;
      if (!other.ensemble.kind.empty())
        throw InputError("models.{}.from: '{}' is an ensemble already", model.entry, name);
      if (std::ranges::count(sources, name) > 0)
        throw InputError("models.{}.from: '{}' is named twice", model.entry, name);
      if (model.ensemble.kind == "spw" && is_classical(other.arch))
        throw InputError("models.{}.from: '{}' has no weights to perturb; name a network", model.entry, name);
      sources.push_back(name);
    }
    const auto names = std::views::keys(models);
    if (sources.size() == before)
      throw InputError("models.{}.from: there is no model '{}'; did you mean '{}'?", model.entry,
                       excerpt(wanted), nearest_name(wanted, {names.begin(), names.end()}));
  }
  const bool joins = model.ensemble.kind == "seeds";
  if (joins != (sources.size() > 1))
    throw InputError("models.{}.from: `ensemble: {}` takes {}, and this names {}", model.entry,
                     model.ensemble.kind, joins ? "two models or more" : "one model", sources.size());
  if (joins) model.ensemble.members = static_cast<int>(sources.size());
  model.from = sources;
}

ModelSettings read_model(const std::string& entry, const Json& tree, const ModelContext& context) {
  const fs::path& base = context.base;
  ModelSettings model;
  assign_settings(declare_all(model, base), tree, "models." + entry + ".");
  model = defaults_for(model, tree, context);
  assign_settings(declare_all(model, base), tree);
  model.entry = entry;
  model.inputs = channels_of(model.inputs);
  if (model.loss == "aggressive") model.loss = "tiered";
  if (model.loss == "conservative") model.loss = "mse";
  if (model.levels == 0 && model.grid == "target") model.levels = model.arch == "dart" ? 4 : 3;
  if (model.cell_features > 0 && model.grid == "target" && !is_classical(model.arch))
    throw InputError("models.{}.cell_features: it needs `grid: coarse`", entry);
  if (model.whole_map > 0 && model.cell_features == 0)
    throw InputError("models.{}.whole_map: it needs `cell_features` above 0", entry);
  if (!model.borrow.empty() && tree.size() > 1)
    throw InputError("models.{}: a borrowed model comes as it was trained; set nothing but `borrow`", entry);
  if (!model.tiers_k.empty() && !model.tier_weights.empty() &&
      model.tiers_k.size() != model.tier_weights.size()) {
    throw InputError("models.{}: {} tiers_k but {} tier_weights; give one weight for each tier", entry,
                     model.tiers_k.size(), model.tier_weights.size());
  }
  settle_ensemble(model, tree);
  constexpr int kWidestLayer = 4096;
  if (model.width * (1 << std::max(model.levels, 2)) > kWidestLayer) {
    throw InputError("models.{}: width {} doubles over {} levels past the limit of {} channels; lower one",
                     entry, model.width, std::max(model.levels, 2), kWidestLayer);
  }
  return model;
}

/// Without the keys that its loss does not read.
Json effective_values(const ModelSettings& model) {
  Json values = values_of(model);
  if (model.ensemble.kind == "crps") values.erase("loss");
  for (const char* key : {"tiers_k", "tier_weights"}) {
    if (model.ensemble.kind == "crps" || !model.has_tiers()) values.erase(key);
  }
  return values;
}

/// Names reach make, shells and paths, so they hold nothing that any of those would read.
void check_model_name(const std::string& name) {
  constexpr size_t kLongest = 120;
  if (name.empty() || name.size() > kLongest || name.find_first_not_of(kNameLetters) != std::string::npos ||
      name.find_first_of("_.-") == 0) {
    throw InputError(
        "models: '{}' is not a valid name; use up to {} of A-Z, a-z, 0-9, '-', '_' and '.', starting with a "
        "letter or digit",
        excerpt(name), kLongest);
  }
}

}  // namespace

bool is_classical(std::string_view arch) {
  return arch == "mos" || arch == "ridge" || arch == "forest" || arch == "svr" || arch == "bicubic";
}

std::string_view ModelSettings::maker() const {
  return !from.empty() ? "tune" : (is_classical(arch) ? "baseline" : "train");
}

Settings declare(ModelSettings& model) { return declare_all(model, {}); }

Json values_of(ModelSettings model) {
  if (!model.borrow.empty()) return setting_values({declare_borrow(model, {})});
  const auto when = [](bool used, const Settings& settings) { return used ? settings : Settings(); };
  if (!model.from.empty()) {
    return setting_values(joined({{declare_seed(model)},
                                  declare_ensemble(model.ensemble),
                                  declare_derivation(model),
                                  when(model.ensemble.kind == "spw", declare_perturbation(model.ensemble))}));
  }
  const bool network = !is_classical(model.arch);
  if (model.ensemble.kind == "crps")
    return setting_values(
        joined({declare_basics(model), declare_network(model), declare_ensemble(model.ensemble)}));
  return setting_values(
      joined({declare_basics(model), when(network, declare_network(model)),
              when(model.arch == "dart" && model.loss != "structural", declare_decomposition(model)),
              when(network && model.loss == "structural", declare_structural_loss(model)),
              when(model.arch == "forest", declare_forest(model.forest)),
              when(model.arch == "ridge", declare_ridge(model)),
              when(model.arch == "svr", declare_svr(model.svr))}));
}

std::vector<std::string> channels_of(const std::vector<std::string>& predictors) {
  std::vector<std::string> channels;
  for (const std::string& name : predictors) {
    const bool goes_round = is_clock_channel(name + "_sin");
    for (const std::string& channel :
         goes_round ? std::vector{name + "_sin", name + "_cos"} : std::vector{name}) {
      if (!std::ranges::contains(channels, channel)) channels.push_back(channel);
    }
  }
  return channels;
}

bool is_clock_channel(std::string_view channel) {
  return channel == "hour_sin" || channel == "hour_cos" || channel == "season_sin" || channel == "season_cos";
}

bool is_terrain(std::string_view channel) {
  return channel == "orography" || channel == "lsm" || channel == "land_mask";
}

Models read_models(const Json& section, const ModelContext& context) {
  Models models;
  for (const auto& [entry, tree] : section.items()) {
    check_model_name(entry);
    std::map<Json, std::string> names;  // by their settings
    for (const auto& [name, settings] : expand_sweep(entry, tree)) {
      const ModelSettings model = read_model(entry, settings, context);
      check_model_name(name);
      if (const auto [twin, is_new] = names.emplace(effective_values(model), name); !is_new) {
        throw InputError(
            "models.{}.sweep: {} and {} are one model; a value is listed twice, or a key has no effect on it",
            entry, twin->second, name);
      }
      if (!models.emplace(name, model).second || (name != entry && section.contains(name)))
        throw InputError("models: two models would be called '{}'; rename one", name);
    }
    if (models.size() > kMostModels)
      throw InputError("models: over the limit of {} models in a study", kMostModels);
  }
  for (auto& [name, model] : models) {
    if (!model.from.empty()) resolve_sources(model, models);
  }
  return models;
}

}  // namespace dart
