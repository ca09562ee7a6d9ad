#include "common/dataset/model_card.h"

#include "common/settings/prerequisites.h"

namespace dart {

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
          .static_inputs = json.value("static_inputs", std::vector<std::string>())};
}

Json fitting_values(const ModelSettings& settings) {
  Json values = values_of(settings);
  for (const char* key : {"members", "input_noise"}) values.erase(key);
  // The paper's training has neither of these, and its record need not say so.
  if (settings.average_epochs == 0) values.erase("average_epochs");
  if (settings.mirror == false) values.erase("mirror");
  return values;
}

ModelCard new_card(Stage& stage, const std::string& name) {
  const ModelSettings& settings = stage.study().models.at(name);
  const SampleGrids grids = read_sample_grids(stage);
  const Statistics statistics = read_json(stage.input(stage.layout().stats()));
  if (statistics.target_std == 0)
    throw InputError("every training pixel is {} K, so there is nothing to learn", statistics.target_mean);
  ModelCard card{.arch = settings.arch,
                 .grid = "target",
                 .inputs = settings.inputs,
                 .target_mean = statistics.target_mean,
                 .target_std = statistics.target_std,
                 .coarse_grid = grids.coarse,
                 .target_grid = grids.target,
                 .probabilistic = settings.ensemble.kind == "crps"};
  if (!is_classical(settings.arch)) {
    card.grid = settings.grid;
    card.width = settings.width;
    card.levels = settings.levels;
  }
  for (const size_t channel : find_inputs(name, settings.inputs, statistics.channels)) {
    card.mean.push_back(statistics.mean.at(channel));
    card.std.push_back(statistics.std.at(channel));
  }
  return card;
}

Job fitting_job(Stage& stage, const std::string& name, const Split& seen) {
  const Layout layout = stage.layout();
  Job job{.name = name,
          .inputs = {layout.stats(), layout.samples().grids()},
          .settings = fitting_values(stage.study().models.at(name))};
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
                      {"settings", fitting_values(stage.study().models.at(name))}});
  // So that forecasts stay labelled where the training data are not at hand.
  if (fs::exists(stage.layout().notes())) description["notes"] = read_data_notes(stage);
  description["on_events"] = stage.study().catalog.chooses_events();
  // The name may have been another kind of model's.
  for (const StageFolder& other : kStages) {
    const Ledger ledger(stage.workspace(), std::string(other.stage), 0);
    if (other.makes_models && other.stage != stage.program().name && !ledger.record(name).is_null())
      ledger.retire(name);
  }
  weights.metadata = {{"format", "pt"}, {"format_version", std::to_string(kFormatVersion)}};
  out.write_json(stage.layout().model(name), std::move(description));
  out.write(stage.layout().weights(name), weights.bytes());
}

}  // namespace dart
