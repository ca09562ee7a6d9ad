#include "common/dataset/stored_model.h"

#include <algorithm>
#include <set>

#include "common/core/sha256.h"

namespace dart {
namespace {

void add_new(std::vector<std::string>& known, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!std::ranges::contains(known, name)) known.push_back(name);
  }
}

}  // namespace

SampleGrids grids_for_forecast(Stage& stage, const std::vector<std::string>& names) {
  const Study& study = stage.study();
  SampleGrids grids;
  for (const std::string& name : names) {
    for (const std::string& source : study.sources_of(name)) {
      const ModelCard card = read_json(stage.input(stage.layout().model(source)));
      const ModelSettings& settings = study.models.at(source);
      if (study.region.path.empty() && study.region.grid() != card.target_grid) {
        throw InputError(
            "'{}' was trained on {}, and the region is {} at {:g} degrees; use its study's region, or train "
            "a model for this one",
            source, card.target_grid.bounds().describe(), study.region.box.describe(), study.region.step);
      }
      if (settings.borrow.empty() && settings.inputs != card.inputs)
        throw InputError("'{}' was trained on {}, and its settings name {}; restore them, or train it again",
                         source, fmt::join(card.inputs, ", "), fmt::join(settings.inputs, ", "));
      if (!grids.channels.empty() && (grids.coarse != card.coarse_grid || grids.target != card.target_grid))
        throw InputError("'{}' is on other grids than the other models; name one with --model", source);
      const Target& known = grids.quantity;
      if (!grids.channels.empty() &&
          (known.name != card.quantity.name || known.units != card.quantity.units)) {
        throw InputError("'{}' forecasts {} in {}, and the other models {} in {}; name one with --model",
                         source, card.quantity.name, card.quantity.units, known.name, known.units);
      }
      grids = {grids.channels, card.coarse_grid, card.target_grid, card.quantity, grids.static_channels};
      add_new(grids.channels, card.inputs);
      add_new(grids.static_channels, card.static_inputs);
    }
  }
  return grids;
}

bool is_trained_on_rivers(Stage& stage, const std::string& name) {
  return std::ranges::any_of(stage.study().sources_of(name), [&](const std::string& source) {
    const Json card = read_json(stage.input(stage.layout().model(source)));
    // An earlier release's model does not tell rivers from a list of times, but its study does.
    return card.value("/attribution/on_rivers"_json_pointer,
                      card.value("on_events", false) && stage.study().catalog.times.empty());
  });
}

bool is_gated(Stage& stage, const std::vector<std::string>& names) {
  return stage.study().forecast.gate.value_or(
      std::ranges::any_of(names, [&](const std::string& name) { return is_trained_on_rivers(stage, name); }));
}

ForecastRun as_gated_for(Stage& stage, ForecastRun run, const std::string& name) {
  if (stage.study().forecast.gate.has_value() || is_trained_on_rivers(stage, name)) return run;
  run.gated = false;
  for (ForecastStep& step : run.steps) step.assessed = true;
  return run;
}

std::optional<std::chrono::seconds> learnt_time_of_day(Stage& stage, const std::string& name) {
  const Study& study = stage.study();
  if (!study.observes() || study.period.every_hours != 24) return std::nullopt;
  const Json card = read_json(stage.input(stage.layout().model(study.sources_of(name).front())));
  return parse_time(card.at("last_train_time").get<std::string>()).time_since_epoch() % std::chrono::days{1};
}

std::string model_fingerprint(const Study& study, const std::string& name) {
  const Layout layout{study.workdir};
  const ModelSettings& model = study.models.at(name);
  Json values = values_of(model);
  if (model.ensemble.kind == "crps") {
    // As it was trained: the settings may leave some of these to the data.
    for (const char* key : {"cell_features", "whole_map", "dropout"}) values.erase(key);
    values.update(read_json(layout.model(name)).at("settings"));
  }
  std::string all = model.ensemble.kind.empty() ? "" : values.dump();
  for (const std::string& source : study.sources_of(name))
    all += sha256_of_file(layout.model(source)) + sha256_of_file(layout.weights(source));
  return sha256(model.from.empty() ? all : all + sha256_of_file(layout.ensemble(name)));
}

std::vector<std::string> model_notes(Stage& stage, const std::string& name) {
  std::set<std::string> notes{stage.study().note};
  for (const std::string& source : stage.study().sources_of(name)) {
    for (const std::string note :
         read_json(stage.input(stage.layout().model(source))).value("notes", Json::array()))
      notes.insert(note);
  }
  notes.erase("");
  return {notes.begin(), notes.end()};
}

}  // namespace dart
