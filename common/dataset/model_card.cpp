#include "common/dataset/model_card.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "common/arrays/npy.h"
#include "common/core/sha256.h"
#include "common/dataset/model_labels.h"
#include "common/dataset/thresholds.h"
#include "common/settings/prerequisites.h"

namespace dart {
namespace {

constexpr const char* kMaskTensor = "static.mask";

std::string static_tensor(const std::string& input, std::string_view grid) {
  return fmt::format("static.{}.{}", input, grid);
}

/// How often the shorter side can be halved, and keep this many nodes.
int halvings(const Grid& coarse, size_t least_side) {
  constexpr int kMostLevels = 2;
  const size_t side = std::max(std::ranges::min(coarse.shape()), least_side);
  return std::min(std::bit_width(side / least_side) - 1, kMostLevels);
}

/// With the paper's thresholds, these rules give the paper's levels.
void settle_levels(ModelSettings& settings, const Thresholds& events) {
  const Target& target = events.target;
  std::vector<double> rising = events.values;  // in severity
  std::ranges::sort(rising, std::greater(), [&](double value) { return target.oriented(value); });
  const auto headline = std::ranges::find(rising, events.headline);
  if (!settings.sampler_k) settings.sampler_k = *headline;
  if (!settings.background_k)
    settings.background_k = headline == rising.begin() ? *headline : std::midpoint(headline[-1], *headline);
  if (settings.tiers_k.empty()) settings.tiers_k = {headline, std::min(headline + 2, rising.end())};
  if (settings.tier_weights.empty()) {
    settings.tier_weights.assign(settings.tiers_k.size(), ModelSettings().tier_weights.back());
    settings.tier_weights.front() = ModelSettings().tier_weights.front();
  }
}

}  // namespace

void to_json(Json& json, const ModelCard& card) {
  json = with_target({{"arch", card.arch},
                      {"grid", card.grid},
                      {"width", card.width},
                      {"levels", card.levels},
                      {"inputs", card.inputs},
                      {"mean", card.mean},
                      {"std", card.std},
                      {"target_mean", card.target_mean},
                      {"target_std", card.target_std},
                      {"coarse_grid", card.coarse_grid},
                      {"target_grid", card.target_grid},
                      {"probabilistic", card.probabilistic}},
                     card.quantity);
  const size_t first_format = json.size() - json.count("quantity");
  if (card.cell_features > 0) json["cell_features"] = card.cell_features;
  if (card.whole_map > 0) json["whole_map"] = card.whole_map;
  if (!card.static_inputs.empty()) json["static_inputs"] = card.static_inputs;
  if (json.size() > first_format || card.arch == "ridge") json["format_version"] = kLatestFormatVersion;
  if (!card.inputs_with_gaps.empty()) json["inputs_with_gaps"] = card.inputs_with_gaps;
}

void from_json(const Json& json, ModelCard& card) {
  card = {.arch = json.at("arch"),
          .grid = json.at("grid"),
          .width = json.value("width", 0),
          .levels = json.value("levels", 0),
          .inputs = json.at("inputs"),
          .mean = json.at("mean"),
          .std = json.at("std"),
          .target_mean = json.at("target_mean"),
          .target_std = json.at("target_std"),
          .coarse_grid = json.at("coarse_grid"),
          .target_grid = json.at("target_grid"),
          .probabilistic = json.value("probabilistic", false),
          .quantity = target_in(json),
          .cell_features = json.value("cell_features", 0),
          .whole_map = json.value("whole_map", 0),
          .static_inputs = json.value("static_inputs", std::vector<std::string>()),
          .inputs_with_gaps = json.value("inputs_with_gaps", std::vector<std::string>())};
}

void ModelCard::read_maps(const Safetensors& weights, const fs::path& origin) {
  const Shape shape = target_grid.shape();
  const auto map_of = [&](const std::string& name) -> const Array& {
    const auto found = weights.arrays.find(name);
    if (found == weights.arrays.end() || found->second.shape != shape)
      throw InputError("{} has no '{}' on the model's grid; train it again", origin, name);
    return found->second;
  };
  static_maps = Array({static_inputs.size(), shape[0], shape[1]});
  for (size_t index = 0; index < static_inputs.size(); ++index)
    std::ranges::copy(map_of(static_tensor(static_inputs[index], "target")).values,
                      static_maps.plane(index).begin());
  if (weights.arrays.contains(kMaskTensor)) {
    mask = map_of(kMaskTensor);
    for (float& value : mask.values) value = value == 0 ? kMissing : 0;
  }
}

std::vector<size_t> ModelCard::static_places() const { return find_inputs(arch, static_inputs, inputs); }

Array ModelCard::standard_static_maps() const {
  Array maps = static_maps;
  for (const auto& [index, place] : std::views::enumerate(static_places())) {
    for (float& value : maps.plane(index))
      value = std::isnan(value)
                  ? 0
                  : static_cast<float>((value - mean[place]) / (std[place] == 0 ? 1 : std[place]));
  }
  return maps;
}

ModelSettings settled_settings(Stage& stage, const std::string& name) {
  ModelSettings settings = stage.study().models.at(name);
  if (settings.maker() != "train") return settings;
  const Grid coarse = read_sample_grids(stage).coarse;
  // A network that reads the whole map needs less depth to see far.
  const int levels = halvings(coarse, settings.whole_map > 0 ? 4 : 2);
  if (settings.levels == 0) settings.levels = settings.arch == "dart" ? levels : std::max(levels, 1);
  // Large batches are quicker, but a small data set needs its steps.
  constexpr int kStepsInEpoch = 64;
  if (settings.batch_size == 0)
    settings.batch_size =
        std::clamp(static_cast<int>(read_split(stage).train.size()) / kStepsInEpoch / 8 * 8, 8, 32);
  if (!settings.mirror) settings.mirror = halvings(coarse, 4) > 0;
  if (stage.study().observes()) settle_levels(settings, read_thresholds(stage));
  if (settings.tiers_k.size() != settings.tier_weights.size()) {
    throw InputError("models.{}: {} tiers_k but {} tier_weights; give one weight for each tier",
                     settings.entry, settings.tiers_k.size(), settings.tier_weights.size());
  }
  return settings;
}

Json fitting_values(const ModelSettings& settings) {
  Json values = values_of(settings);
  for (const char* key : {"members", "input_noise"}) values.erase(key);
  // The paper's training has none of these, and its record need not say so.
  if (settings.average_epochs == 0) values.erase("average_epochs");
  if (settings.mirror == false) values.erase("mirror");
  for (const char* key : {"cell_features", "whole_map"}) {
    if (values.value(key, 0) == 0) values.erase(key);
  }
  if (!values.contains("whole_map")) values.erase("dropout");
  return values;
}

ModelCard new_card(Stage& stage, const std::string& name) {
  const ModelSettings settings = settled_settings(stage, name);
  const SampleGrids grids = read_sample_grids(stage);
  const Statistics statistics = read_json(stage.input(stage.layout().stats()));
  if (statistics.target_std == 0)
    throw InputError("every training pixel is {}, so there is nothing to learn",
                     statistics.quantity.amount(statistics.target_mean));
  ModelCard card{.arch = settings.arch,
                 .grid = "target",
                 .inputs = settings.inputs,
                 .target_mean = statistics.transformed_mean,
                 .target_std = statistics.transformed_std,
                 .coarse_grid = grids.coarse,
                 .target_grid = grids.target,
                 .probabilistic = settings.ensemble.kind == "crps",
                 .quantity = statistics.quantity};
  if (!is_classical(settings.arch)) {
    card.grid = settings.grid;
    card.width = settings.width;
    card.levels = settings.levels;
    card.cell_features = settings.cell_features;
    card.whole_map = settings.whole_map;
  }
  for (const size_t channel : find_inputs(name, settings.inputs, statistics.channels)) {
    card.mean.push_back(statistics.mean.at(channel));
    card.std.push_back(statistics.std.at(channel));
  }
  std::ranges::copy_if(card.inputs, std::back_inserter(card.inputs_with_gaps), [&](const std::string& input) {
    return std::ranges::contains(statistics.with_gaps, input);
  });
  std::ranges::copy_if(card.inputs, std::back_inserter(card.static_inputs), [&](const std::string& input) {
    return std::ranges::contains(grids.static_channels, input);
  });
  return card;
}

Safetensors maps_of(Stage& stage, const ModelCard& card, Time sample) {
  const Layout layout = stage.layout();
  const SampleGrids grids = read_sample_grids(stage);
  const Shape shape = grids.target.shape();
  Safetensors maps;
  for (const std::string& input : card.static_inputs) {
    const auto map_in = [&](const fs::path& file, const std::vector<std::string>& channels,
                            const Shape& extents) {
      Array map = read_inputs(file, {channels.size(), extents[0], extents[1]},
                              find_inputs(card.arch, {input}, channels));
      map.shape = extents;
      return map;
    };
    maps.arrays[static_tensor(input, "target")] =
        map_in(layout.samples().static_fields(), grids.static_channels, shape);
    maps.arrays[static_tensor(input, "coarse")] =
        map_in(layout.samples().coarse(sample), grids.channels, grids.coarse.shape());
  }
  if (!stage.study().observes()) return maps;
  Array known = read_npy(layout.climatology(), shape);
  if (all_finite(known.values)) return maps;
  for (float& value : known.values) value = std::isnan(value) ? 0 : 1;
  maps.arrays[kMaskTensor] = std::move(known);
  return maps;
}

Job fitting_job(Stage& stage, const std::string& name, const Split& seen) {
  const Layout layout = stage.layout();
  Job job{.name = name,
          .inputs = {layout.stats(), layout.samples().grids()},
          .settings = fitting_values(settled_settings(stage, name))};
  if (stage.study().observes()) job.inputs.push_back(layout.climatology());
  if (!read_sample_grids(stage).static_channels.empty())
    job.inputs.push_back(layout.samples().static_fields());
  // Not split.csv itself: new test samples are no reason to fit again.
  job.settings["samples"] = {{"train", seen.train.size()}, {"val", seen.val.size()}};
  for (const auto* times : {&seen.train, &seen.val}) {
    for (const Time time : *times)
      job.inputs.insert(job.inputs.end(), {layout.samples().coarse(time), layout.samples().target(time)});
  }
  return job;
}

void write_model(Stage& stage, const std::string& name, const Split& seen, Json description,
                 Safetensors weights, Outputs& out) {
  description.update({{"last_train_time", iso(seen.train.back())},
                      {"last_val_time", iso((seen.val.empty() ? seen.train : seen.val).back())},
                      {"settings", fitting_values(settled_settings(stage, name))}});
  description.update(model_labels(stage));
  const Json units = read_json(stage.input(stage.layout().samples().grids())).value("units", Json::object());
  for (const std::string input : Json(description.at("inputs"))) {
    if (units.contains(input)) description["input_units"][input] = units[input];
  }
  // The name may have been another kind of model's.
  for (const StageFolder& other : kStages) {
    const Ledger ledger(stage.workspace(), std::string(other.stage), 0);
    if (other.makes_models && other.stage != stage.program().name && !ledger.record(name).is_null())
      ledger.retire(name);
  }
  weights.arrays.merge(maps_of(stage, description, seen.train.front()).arrays);
  weights.metadata = {{"format", "pt"}, {"format_version", std::to_string(kFormatVersion)}};
  const std::string bytes = weights.bytes();
  description[kWeightsHashKey] = sha256(bytes);
  out.write_json(stage.layout().model(name), std::move(description));
  out.write(stage.layout().weights(name), bytes);
}

}  // namespace dart
