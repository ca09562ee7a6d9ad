#include <algorithm>
#include <ranges>

#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/dataset/forecast_run.h"
#include "common/dataset/stored_model.h"
#include "common/sources/predictor_builder.h"
#include "common/sources/rivers.h"
#include "stages/nwp/input_check.h"
#include "stages/nwp/open_data_layout.h"
#include "stages/nwp/source.h"
#include "stages/nwp/trained_inputs.h"

namespace dart {
namespace {

Wanted wanted_for(const Study& study, const SampleGrids& grids, const TrainedInputs& trained) {
  Wanted wanted = wanted_by(grids.channels, grids.coarse.bounds(), 0);
  wanted.statics = trained.statics;
  wanted.units = trained.units;
  wanted.longest_mean = longest_mean_in(study);
  wanted.fills_start = true;
  for (const Predictor& predictor : trained.statics) wanted.drop(predictor.name);
  return wanted;
}

/// Gaps in the margin do not count, as they do not in training.
bool has_gaps_within(const Array& map, const SampleGrids& grids) {
  if (all_finite(map.values)) return false;
  Array fine(grids.target.shape());
  Interpolator(grids.coarse, grids.target).apply(map.values, fine.values);
  return !all_finite(fine.values);
}

void write_step(const Source& source, const Order& order, const ForecastRun& run, const RiverSettings& rivers,
                Time time, Outputs& out) {
  Era5Month control;
  Era5Month all;
  std::set<std::string> gaps;
  source.each_member(time, out, [&](const Source::Fields& fields) {
    const Era5Month member = predictors_at(order.near, fields.near, run.grids.coarse, time);
    for (const Predictor& predictor : member.predictors) {
      if (!predictor.is_static && has_gaps_within(predictor.values, run.grids)) gaps.insert(predictor.name);
    }
    if (control.times.empty()) {
      control = all = member;
      if (order.wide) out.note("river", has_river(fields.wide, time, run.grids.target.bounds(), rivers));
      return;
    }
    ++all.members;
    for (size_t channel = 0; channel < member.predictors.size(); ++channel)
      std::ranges::copy(member.predictors[channel].values.values,
                        std::back_inserter(all.predictors[channel].values.values));
  });
  out.write(run.fields(time), netcdf_bytes(control));
  if (all.members > 1) out.write(run.member_fields(time), netcdf_bytes(all));
  out.note("members", all.members);
  if (!gaps.empty()) out.note("gaps", gaps);
}

/// From the steps' records and files, once all are made.
void describe_run(Stage& stage, const std::vector<Time>& times, const TrainedInputs& trained,
                  ForecastRun& run) {
  std::set<std::string> notes;
  for (const Time time : times) {
    const Json facts = stage.ledger().record("steps/" + stamp(time)).at("notes");
    if (run.steps.empty()) run.members = facts.at("members");
    if (facts.at("members") != run.members)
      throw InputError("the run has {} members at {}, and {} at {}", run.members, iso(times.front()),
                       facts.at("members").dump(), iso(time));
    for (const std::string& name : facts.value("gaps", std::vector<std::string>())) {
      if (!trained.whole.contains(name)) continue;
      throw InputError(
          "{} has gaps over the model's grid at {}, and had none in training; give a whole field", name,
          iso(time));
    }
    run.steps.push_back({time, facts.value("river", true)});
    const Era5Month outline = read_era5_outline(run.fields(time));
    for (const std::string_view line : split(outline.comment, "\n")) notes.insert(excerpt(trim(line), 400));
    for (const Predictor& predictor : outline.predictors) {
      if (predictor.long_name.contains(", derived"))
        notes.insert("The source lacks an input, which is estimated: " + predictor.long_name + ".");
    }
  }
  notes.erase("");
  run.notes = {notes.begin(), notes.end()};
}

/// A half-copied run must not look whole.
void note_missing_steps(const ForecastSettings& settings, ForecastRun& run) {
  const int last = run.lead_hours(run.steps.back().time);
  std::vector<int> missing;
  for (int lead = 0; lead < last; lead += settings.every_hours) {
    if (std::ranges::count(run.steps, run.start + std::chrono::hours{lead}, &ForecastStep::time) == 0)
      missing.push_back(lead);
  }
  if (!missing.empty())
    warn("{}", run.notes.emplace_back(
                   fmt::format("The source has no step at +{} h, so those times are not assessed.",
                               fmt::join(missing, ", +"))));
}

void note_early_end(const ForecastSettings& settings, bool is_local, ForecastRun& run) {
  const int last = run.lead_hours(run.steps.back().time);
  if ((is_local ? last + settings.every_hours : last_lead_hours(settings.source, run.start) + 1) <=
      settings.hours)
    warn("{}", run.notes.emplace_back(
                   fmt::format("The source ends at +{} h, short of +{} h.", last, settings.hours)));
}

void mark_as_latest(const Study& study, Time start) {
  const fs::path mark = ForecastRun::latest_file(study);
  if (fs::exists(mark) && !try_parse_time(trim(read_file(mark))))
    throw InputError("{} is in the way, and the pipeline did not write it; move it", mark);
  write_atomically(mark, iso(start) + "\n");
}

void fetch_run(Stage& stage, const std::string& wanted_run) {
  const Study& study = stage.study();
  const ForecastSettings& settings = study.forecast;
  SampleGrids grids = grids_for_forecast(stage, stage.models());
  const bool is_local = settings.source == "files" || settings.source == "era5";
  const TrainedInputs trained = read_trained_inputs(stage, grids.coarse.shape());
  Order order{parse_run(wanted_run), wanted_for(study, grids, trained)};
  order.time_of_day = learnt_time_of_day(stage, stage.models().front());
  const bool gated = is_gated(stage, stage.models());
  if (gated) order.wide = wanted_for_rivers(grids.target.bounds());
  const auto open = is_local ? open_files : open_ecmwf;
  std::unique_ptr<Source> source = open(study, order);
  ForecastRun run = ForecastRun::claim(stage, source->start(), source->producer());
  run.gated = gated;
  run.grids = grids;
  run.analyses = source->has_analyses();

  // Fields that another model has had fetched are kept, so that two models do not take turns to download
  // them.
  if (const SampleGrids before =
          fs::exists(run.description()) ? ForecastRun::read(run.folder).grids : SampleGrids();
      before.coarse == grids.coarse && !stage.arguments().force) {
    run.grids.channels = before.channels;
    // Another model's static maps are not at hand, and cost no download.
    std::erase_if(run.grids.channels, [&](const std::string& name) {
      return std::ranges::contains(before.static_channels, name) &&
             !std::ranges::contains(grids.channels, name);
    });
    std::ranges::copy_if(
        grids.channels, std::back_inserter(run.grids.channels),
        [&](const std::string& name) { return std::ranges::count(before.channels, name) == 0; });
    order = {run.start, wanted_for(study, run.grids, trained), order.wide};
    if (run.grids.channels != grids.channels) source = open(study, order);
  }
  stage.write_in(run.folder);
  inform("the {} run of {}", run.source, iso(run.start));
  const std::vector<Time> times = source->times();
  Json shape{{"source", settings.source},
             {"grids", sha256(Json(run.grids).dump())},
             {"variables", run.grids.channels},
             {"members", settings.members},
             {"river", run.gated ? stage.settings("river") : Json()}};
  for (const Predictor& predictor : trained.statics)
    shape["static"][predictor.name] = sha256(bytes_of(predictor.values.values));
  for (const auto& [term, units] : trained.units) shape["units"][term.describe()] = units;
  std::vector<Job> jobs;
  jobs.reserve(times.size());
  for (const Time time : times) {
    jobs.push_back(
        {.name = "steps/" + stamp(time),
         .inputs = source->files(time),
         .settings = shape,
         .make = [&, time](Outputs& out) { write_step(*source, order, run, study.river, time, out); }});
  }
  stage.hash_inputs(jobs.front());
  stage.retire_others(jobs, "steps");
  const size_t stale = stage.run("steps", std::move(jobs), is_local ? 0 : settings.parallel_requests);
  if (stage.status() != 0 || (stage.arguments().dry_run && stale > 0)) return;

  describe_run(stage, times, trained, run);
  if (is_local) note_missing_steps(settings, run);
  note_early_end(settings, is_local, run);
  stage.run("run", {.name = "run", .settings = run.json(), .make = [&](Outputs& out) {
                      out.write_json(run.description(), run.json());
                    }});
  if (!parse_run(wanted_run) && !stage.arguments().dry_run) mark_as_latest(study, run.start);
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  std::string run;
  bool check = false;
  return dart::run_stage(
      {.name = "nwp",
       .summary = "Writes a forecast run's predictors on a model's coarse grid, from ECMWF's open data or "
                  "your files.",
       .example = "dart-nwp --model dart --run 2027-01-04T00:00 --set forecast.source=aifs",
       .sections = {"forecast", "river", "network"},
       .algorithm_version = 2,
       .per_model = true,
       .options = {{"--run", &run, "The run's start, or latest (the default)"},
                   {"--check", &check, "Only say which of the models' inputs the source lacks"}}},
      argc, argv,
      [&](dart::Stage& stage) { check ? dart::warn_of_lacking_inputs(stage) : dart::fetch_run(stage, run); });
}
