#include "common/dataset/hindcast.h"

#include <algorithm>

#include "common/core/text.h"
#include "common/dataset/stored_model.h"
#include "common/dataset/weather_model.h"

namespace dart {

std::set<Time> listed_hindcast_runs(const Study& study) {
  const fs::path list = Layout{study.workdir}.hindcast_runs(source_name(study));
  const std::string text = fs::exists(list) ? read_typed_text(list, 1'000'000) : "";
  std::set<Time> starts;
  for (const std::string_view line : split(text, "\n")) {
    if (!trim(line).empty()) starts.insert(parse_time(line));
  }
  return starts;
}

void refuse_learnt_time(Stage& stage, const std::string& name, Time time) {
  const Layout layout = stage.layout();
  std::vector<fs::path> fits{layout.calibration_span(name)};
  for (const std::string& source : stage.study().sources_of(name)) fits.push_back(layout.model(source));
  if (!stage.study().models.at(name).from.empty()) fits.push_back(layout.ensemble(name));
  std::string last;
  for (const fs::path& fit : fits)
    last = std::max(last, read_json(stage.input(fit)).value("last_val_time", ""));
  if (time <= parse_time(last))
    throw InputError(
        "'{}' has learnt from times up to {}, so the run of {} would flatter it; start the hindcast later, "
        "and take earlier runs out of hindcasts/runs_*.txt",
        name, last, iso(time));
}

std::string weather_model_of(const Study& study, const ForecastRun& run) {
  // A label vouches for files whose producer changes, as it does when a centre upgrades its model.
  const bool by_producer = study.forecast.label.empty() && !run.producer.empty();
  return fmt::format("{}{}; members: {}", source_identity(study), by_producer ? ", from " + run.producer : "",
                     run.members);
}

std::vector<HindcastScene> hindcast_scenes(Stage& stage, const std::string& name) {
  const Layout layout = stage.layout();
  const SampleFolder images = Layout{layout.hindcasts()}.samples();
  const fs::path list = layout.hindcast_runs(source_name(stage.study()));
  if (!fs::exists(list)) throw MissingArtifact("{} does not exist yet; run dart-run hindcast", list);
  std::vector<HindcastScene> scenes;
  const std::set<Time> starts = listed_hindcast_runs(stage.study());
  if (!starts.empty()) refuse_learnt_time(stage, name, *starts.begin());
  for (const Time start : starts) {
    const ForecastRun run = as_gated_for(stage, ForecastRun::open(stage.study(), iso(start)), name);
    const std::string weather_model = weather_model_of(stage.study(), run);
    if (!scenes.empty() && weather_model != scenes.front().weather_model) {
      throw InputError(
          "the hindcast's run of {} is of '{}', and earlier ones of '{}'; give each weather model its own "
          "forecast.label",
          iso(start), excerpt(weather_model, 300), excerpt(scenes.front().weather_model, 300));
    }
    for (const auto& [time, assessed] : run.steps) {
      if (assessed && fs::exists(images.target(time)))
        scenes.push_back({time, run.lead_hours(time), run.lead_day(time), run.prediction(name, time),
                          images.target(time), run.analyses, weather_model});
    }
  }
  if (scenes.empty())
    throw InputError("no step of the hindcast was both assessed and observed; take more runs");
  std::ranges::stable_sort(scenes, {}, &HindcastScene::time);
  return scenes;
}

}  // namespace dart
