#include "common/dataset/forecast_run.h"

#include "common/core/text.h"
#include "common/dataset/weather_model.h"

namespace dart {

std::optional<Time> parse_run(const std::string& run) {
  if (run.empty() || lower(run) == "latest") return std::nullopt;
  const auto parsed = try_parse_time(run);
  if (!parsed)
    throw InputError("--run {}: give `latest`, or a start in UTC like 2027-01-04T00:00", excerpt(run));
  return parsed->time;
}

fs::path ForecastRun::folder_of(const Study& study, Time start) {
  return Layout{study.workdir}.forecasts() / (stamp(start) + "_" + source_name(study));
}

fs::path ForecastRun::latest_file(const Study& study) {
  return Layout{study.workdir}.forecasts() / ("latest_" + source_name(study) + ".txt");
}

ForecastRun ForecastRun::claim(Stage& stage, Time start, const std::string& producer) {
  ForecastRun run{.start = start, .source = claim_source_name(stage), .producer = producer};
  run.folder = folder_of(stage.study(), start);
  if (producer.empty() || stage.arguments().force || !fs::exists(run.description())) return run;
  const std::string before = read(run.folder).producer;
  if (!before.empty() && before != producer) {
    throw InputError(
        "{} holds a run of '{}', and the files are now from '{}'; give each weather model its own "
        "forecast.label, or replace that run with --force",
        run.folder, excerpt(before, 120), excerpt(producer, 120));
  }
  return run;
}

ForecastRun ForecastRun::open(const Study& study, const std::string& run) {
  std::optional<Time> start = parse_run(run);
  if (!start && !fs::exists(latest_file(study)))
    throw MissingArtifact("no run has been fetched from {} yet; run dart-nwp first, or dart-run forecast",
                          source_name(study));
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
         stored.at("analyses"),
         stored.value("producer", "")};
  for (const Json& step : stored.at("steps"))
    run.steps.push_back({parse_time(step.at("time").get<std::string>()), step.at("assessed")});
  return run;
}

Json ForecastRun::json() const {
  Json stored{{"start", iso(start)}, {"source", source}, {"members", members},  {"gated", gated},
              {"grids", grids},      {"notes", notes},   {"analyses", analyses}};
  if (!producer.empty()) stored["producer"] = producer;
  for (const auto& [time, assessed] : steps)
    stored["steps"].push_back({{"time", iso(time)}, {"assessed", assessed}});
  return stored;
}

}  // namespace dart
