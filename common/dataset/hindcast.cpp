#include "common/dataset/hindcast.h"

#include <algorithm>

#include "common/core/text.h"

namespace dart {

std::set<Time> listed_hindcast_runs(const Study& study) {
  const fs::path list = Layout{study.workdir}.hindcast_runs(study.forecast.name());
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

std::vector<HindcastScene> hindcast_scenes(Stage& stage, const std::string& name) {
  const Layout layout = stage.layout();
  const SampleFolder images = Layout{layout.hindcasts()}.samples();
  const fs::path list = layout.hindcast_runs(stage.study().forecast.name());
  if (!fs::exists(list)) throw MissingArtifact("{} does not exist yet; run dart-run hindcast", list);
  std::vector<HindcastScene> scenes;
  const std::set<Time> starts = listed_hindcast_runs(stage.study());
  if (!starts.empty()) refuse_learnt_time(stage, name, *starts.begin());
  for (const Time start : starts) {
    const ForecastRun run = ForecastRun::open(stage.study(), iso(start));
    for (const auto& [time, assessed] : run.steps) {
      if (assessed && fs::exists(images.target(time)))
        scenes.push_back({time, run.lead_hours(time), run.lead_day(time), run.prediction(name, time),
                          images.target(time), run.analyses});
    }
  }
  if (scenes.empty())
    throw InputError("no step of the hindcast was both assessed and observed; take more runs");
  std::ranges::stable_sort(scenes, {}, &HindcastScene::time);
  return scenes;
}

}  // namespace dart
