#include "common/dataset/forecast_run.h"

#include <algorithm>
#include <set>

#include "common/core/text.h"

namespace dart {

std::optional<Time> parse_run(const std::string& run) {
  if (run.empty() || lower(run) == "latest") return std::nullopt;
  const auto parsed = try_parse_time(run);
  if (!parsed)
    throw InputError("--run {}: give `latest`, or a start in UTC like 2027-01-04T00:00", excerpt(run));
  return parsed->time;
}

fs::path ForecastRun::folder_of(const Study& study, Time start) {
  return Layout{study.workdir}.forecasts() / (stamp(start) + "_" + study.forecast.name());
}

fs::path ForecastRun::latest_file(const Study& study) {
  return Layout{study.workdir}.forecasts() / ("latest_" + study.forecast.name() + ".txt");
}

ForecastRun ForecastRun::open(const Study& study, const std::string& run) {
  std::optional<Time> start = parse_run(run);
  if (!start && !fs::exists(latest_file(study)))
    throw MissingArtifact("no run has been fetched from {} yet; run dart-nwp first, or dart-run forecast",
                          study.forecast.name());
  return read(folder_of(study, start ? *start : parse_time(trim(read_file(latest_file(study))))));
}

ForecastRun ForecastRun::read(const fs::path& folder) {
  ForecastRun run{folder};
  if (!fs::exists(run.description()))
    throw MissingArtifact("{} does not exist yet; run dart-nwp first, or dart-run forecast",
                          run.description());
  const Json stored = read_json(run.description());
  run = {folder,
         parse_time(stored.at("start").get<std::string>()),
         stored.at("source"),
         stored.at("members"),
         stored.at("gated"),
         {},
         stored.at("grids"),
         stored.at("notes"),
         stored.at("analyses")};
  for (const Json& step : stored.at("steps"))
    run.steps.push_back({parse_time(step.at("time").get<std::string>()), step.at("assessed")});
  return run;
}

Json ForecastRun::json() const {
  Json stored{{"start", iso(start)}, {"source", source}, {"members", members},  {"gated", gated},
              {"grids", grids},      {"notes", notes},   {"analyses", analyses}};
  for (const auto& [time, assessed] : steps)
    stored["steps"].push_back({{"time", iso(time)}, {"assessed", assessed}});
  return stored;
}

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
      grids = {grids.channels, card.coarse_grid, card.target_grid};
      std::ranges::copy_if(card.inputs, std::back_inserter(grids.channels), [&](const std::string& input) {
        return std::ranges::count(grids.channels, input) == 0;
      });
    }
  }
  return grids;
}

bool is_trained_on_events(Stage& stage, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return read_json(stage.input(stage.layout().model(stage.study().sources_of(name).front())))
        .value("on_events", false);
  });
}

std::string model_fingerprint(const Study& study, const std::string& name) {
  const Layout layout{study.workdir};
  const ModelSettings& model = study.models.at(name);
  std::string all = model.ensemble.kind.empty() ? "" : values_of(model).dump();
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

void refuse_learnt_time(Stage& stage, const std::string& name, Time time) {
  for (const std::string& source : stage.study().sources_of(name)) {
    const std::string last = read_json(stage.input(stage.layout().model(source))).at("last_val_time");
    if (time <= parse_time(last))
      throw InputError(
          "'{}' has learnt from times up to {}, so the run of {} would flatter it; start the hindcast later, "
          "and take earlier runs out of hindcasts/runs_*.txt",
          source, last, iso(time));
  }
}

std::vector<HindcastScene> hindcast_scenes(Stage& stage, const std::string& name) {
  const Layout layout = stage.layout();
  const SampleFolder images = Layout{layout.hindcasts()}.samples();
  const fs::path list = layout.hindcast_runs(stage.study().forecast.name());
  if (!fs::exists(list)) throw MissingArtifact("{} does not exist yet; run dart-run hindcast", list);
  std::vector<HindcastScene> scenes;
  const std::string starts = read_file(list);
  for (const std::string_view start : split(trim(starts), "\n")) {
    const ForecastRun run = ForecastRun::open(stage.study(), std::string(start));
    refuse_learnt_time(stage, name, run.start);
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
