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

namespace dart {
namespace {

/// The static inputs come with the models, so that a forecast needs no file for them.
std::vector<Predictor> stored_static_maps(Stage& stage, const Shape& shape) {
  std::map<std::string, Predictor> maps;
  for (const std::string& model : stage.models()) {
    for (const std::string& source : stage.study().sources_of(model)) {
      const ModelCard card = read_json(stage.input(stage.layout().model(source)));
      if (card.static_inputs.empty()) continue;
      const fs::path path = stage.input(stage.layout().weights(source));
      const Safetensors weights = Safetensors::parse(MappedFile(path).bytes(), path);
      for (const std::string& name : card.static_inputs) {
        const auto stored = weights.arrays.find("static." + name + ".coarse");
        if (stored == weights.arrays.end() || stored->second.shape != shape)
          throw InputError("{} lacks its map of {}; copy the model again, or train it again", path, name);
        const Predictor& first = maps.try_emplace(name, name, "", name, stored->second, true).first->second;
        if (bytes_of(first.values.values) != bytes_of(stored->second.values))
          throw InputError("'{}' has another {} than the other models; name one with --model", source, name);
      }
    }
  }
  return maps | std::views::values | std::ranges::to<std::vector>();
}

/// The inputs that some model has not learnt to do without, in places.
std::set<std::string> inputs_to_be_whole(Stage& stage) {
  std::set<std::string> names;
  for (const std::string& model : stage.models()) {
    for (const std::string& source : stage.study().sources_of(model)) {
      const ModelCard card = read_json(stage.input(stage.layout().model(source)));
      for (const std::string& name : wanted_by(card.inputs, {}, 0).names) {
        if (!std::ranges::contains(card.inputs_with_gaps, name) && !has_natural_gaps(term_of_predictor(name)))
          names.insert(name);
      }
    }
  }
  return names;
}

Wanted wanted_for(const Study& study, const SampleGrids& grids, const std::vector<Predictor>& statics) {
  Wanted wanted = wanted_by(grids.channels, grids.coarse.bounds(), 0);
  wanted.statics = statics;
  wanted.longest_mean = longest_mean_in(study);
  wanted.fills_start = true;
  for (const Predictor& predictor : statics) wanted.drop(predictor.name);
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
void describe_run(Stage& stage, const std::vector<Time>& times, ForecastRun& run) {
  const std::set<std::string> whole = inputs_to_be_whole(stage);
  std::set<std::string> notes;
  for (const Time time : times) {
    const Json facts = stage.ledger().record("steps/" + stamp(time)).at("notes");
    if (run.steps.empty()) run.members = facts.at("members");
    if (facts.at("members") != run.members)
      throw InputError("the run has {} members at {}, and {} at {}", run.members, iso(times.front()),
                       facts.at("members").dump(), iso(time));
    for (const std::string& name : facts.value("gaps", std::vector<std::string>())) {
      if (!whole.contains(name)) continue;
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

void fetch_run(Stage& stage, const std::string& wanted_run) {
  const Study& study = stage.study();
  const ForecastSettings& settings = study.forecast;
  SampleGrids grids = grids_for_forecast(stage, stage.models());
  const bool is_local = settings.source == "files" || settings.source == "era5";
  const std::vector<Predictor> statics = stored_static_maps(stage, grids.coarse.shape());
  Order order{parse_run(wanted_run), wanted_for(study, grids, statics)};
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
    order = {run.start, wanted_for(study, run.grids, statics), order.wide};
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
  for (const Predictor& predictor : statics)
    shape["static"][predictor.name] = sha256(bytes_of(predictor.values.values));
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

  describe_run(stage, times, run);
  if (is_local) note_missing_steps(settings, run);
  note_early_end(settings, is_local, run);
  stage.run("run", {.name = "run", .settings = run.json(), .make = [&](Outputs& out) {
                      out.write_json(run.description(), run.json());
                    }});
  if (!parse_run(wanted_run) && !stage.arguments().dry_run)
    write_atomically(ForecastRun::latest_file(study), iso(run.start) + "\n");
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
