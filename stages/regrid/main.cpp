#include <algorithm>
#include <map>

#include "common/dataset/dataset.h"
#include "common/dataset/events.h"
#include "common/dataset/forecast_run.h"
#include "common/fields/gridded_artifacts.h"
#include "common/fields/quantities.h"

namespace dart {
namespace {

using Months = std::map<fs::path, Era5Month>;

Months read_months(Stage& stage, const std::vector<Time>& times) {
  Months months;
  for (const Time time : times) {
    const fs::path path = stage.layout().era5(time);
    if (months.contains(path)) continue;
    const Era5Month& month = months[path] = read_era5_outline(stage.input(path));
    if (month.grid != months.begin()->second.grid) {
      throw InputError("{} and {} are on different grids; rerun dart-era5", months.begin()->first, path);
    }
  }
  return months;
}

/// What all samples share.
struct Shared {
  SampleGrids grids;
  Interpolator interpolator;
  Array static_maps;  ///< (S, H, W)
};

Shared read_shared(Stage& stage, const Era5Month& month, const Grid& target, Time first) {
  const Study& study = stage.study();
  SampleGrids grids{study.era5.variables, month.grid, target};
  if (study.observes()) grids.quantity = read_scene(stage.input(scene_file(study, first))).quantity;
  for (const std::string& name : grids.channels) {
    const auto found = std::ranges::find(month.predictors, name, &Predictor::name);
    if (found != month.predictors.end() && found->is_static) grids.static_channels.push_back(name);
  }
  Shared shared{grids, Interpolator(grids.coarse, target)};
  if (!grids.static_channels.empty())
    shared.static_maps =
        read_static_fields(stage.input(stage.layout().static_fields()), grids.static_channels, target);
  return shared;
}

/// Predictors outside the table of quantities are learnt in their own units, which a forecast must be given.
Json with_own_units(Json grids, const Era5Month& month) {
  for (const Predictor& predictor : month.predictors) {
    if (!predictor.is_static && !predictor.units.empty() && !is_clock_channel(predictor.name) &&
        find_quantity(term_of_predictor(predictor.name).quantity) == nullptr)
      grids["units"][predictor.name] = predictor.units;
  }
  return grids;
}

void write_sample(const Study& study, Time time, const Era5Month& month, const Shared& shared, Outputs& out) {
  const Layout layout{study.workdir};
  const SampleGrids& grids = shared.grids;
  const auto step = std::ranges::find(month.times, time);
  if (step == month.times.end()) {
    throw InputError("{} does not hold {}; rerun dart-manifest", layout.era5(time), iso(time));
  }
  const Scene scene = read_scene(scene_file(study, time));
  if (scene.grid != grids.target || scene.quantity != grids.quantity) {
    throw InputError("{} {}; rerun dart-{}", scene_file(study, time),
                     scene.grid != grids.target ? "is not on the region's grid"
                                                : "holds another quantity than the first scene",
                     study.observes() ? "observe" : "himawari");
  }
  const Array coarse = read_era5_step(layout.era5(time), grids.channels, step - month.times.begin());
  Array predictor(grids.predictor_shape());
  for (size_t channel = 0, fixed = 0; channel < grids.channels.size(); ++channel) {
    if (std::ranges::contains(grids.static_channels, grids.channels[channel])) {
      std::ranges::copy(shared.static_maps.plane(fixed++), predictor.plane(channel).begin());
    } else {
      shared.interpolator.apply(coarse.plane(channel), predictor.plane(channel));
    }
  }
  out.write_npy(layout.samples().coarse(time), coarse);
  out.write_npy(layout.samples().predictor(time), predictor);
  out.write_npy(layout.samples().target(time), scene.map);
}

void regrid(Stage& stage) {
  const Study& study = stage.study();
  const Layout layout = stage.layout();
  const std::vector<Time> times = read_manifest_times(stage);
  if (times.empty()) throw InputError("every event is excluded; {} gives the reasons", layout.excluded());
  stage.check_only(times);
  const Months months = read_months(stage, times);
  const RegionSettings region = read_region(stage);
  const Shared shared = read_shared(stage, months.begin()->second, region.grid(), times.front());
  const SampleGrids& grids = shared.grids;
  const bool has_statics = !grids.static_channels.empty();
  const Json settings{{"region", region_json(region)}, {"variables", grids.channels}};

  Job described{.name = "grids",
                .inputs = {months.begin()->first},
                .settings = with_target(settings, grids.quantity),
                .make = [&](Outputs& out) {
                  out.write_json(layout.samples().grids(), with_own_units(grids, months.begin()->second));
                  out.write_npy(layout.samples().row_weights(), shared.interpolator.row_matrix());
                  out.write_npy(layout.samples().column_weights(), shared.interpolator.column_matrix());
                  if (has_statics) out.write_npy(layout.samples().static_fields(), shared.static_maps);
                }};
  if (has_statics) described.inputs.push_back(layout.static_fields());
  if (stage.arguments().shard.index == 0) stage.run("grids", described);

  std::vector<Job> jobs;
  jobs.reserve(times.size());
  for (const Time time : times) {
    jobs.push_back({.name = "samples/" + stamp(time),
                    .time = time,
                    .inputs = {layout.era5(time), scene_file(study, time)},
                    .settings = settings,
                    .make = [&, time](Outputs& out) {
                      write_sample(study, time, months.at(layout.era5(time)), shared, out);
                    }});
    if (has_statics) jobs.back().inputs.push_back(layout.static_fields());
  }
  stage.retire_others(jobs, "samples");
  stage.run("samples", std::move(jobs));
}

/// A forecast's samples have no target.
void regrid_run(Stage& stage, const std::string& wanted_run) {
  const ForecastRun run = ForecastRun::open(stage.study(), wanted_run);
  stage.write_in(run.folder);
  std::vector<Job> jobs{{.name = "samples/grids",
                         .settings = {{"grids", run.grids}},
                         .make = [&](Outputs& out) { out.write_json(run.samples().grids(), run.grids); }}};
  for (const ForecastStep& step : run.steps) {
    const Time time = step.time;
    Job& job = jobs.emplace_back(Job{
        .name = "samples/" + stamp(time),
        .time = time,
        .inputs = {run.fields(time)},
        .settings = {{"variables", run.grids.channels}},
        .make = [&, time](Outputs& out) {
          out.write_npy(run.samples().coarse(time), read_era5_step(run.fields(time), run.grids.channels, 0));
          if (run.members > 1)
            out.write_npy(run.samples().members(time),
                          read_era5_step(run.member_fields(time), run.grids.channels, 0));
        }});
    if (run.members > 1) job.inputs.push_back(run.member_fields(time));
  }
  stage.retire_others(jobs, "samples");
  stage.run("samples", std::move(jobs));
}

/// A hindcast's samples have nothing but a target. One with too many bad pixels is left out, as in a study.
void regrid_images(Stage& stage) {
  const Study& study = stage.study();
  std::vector<Time> times = read_events(stage);
  std::erase_if(times, [&](Time time) { return !fs::exists(scene_file(study, time)); });
  Json settings{{"max_missing", study.max_missing()}};
  MaskFinder mask;
  if (study.observes()) {
    for (const Time time : times) mask.add(read_scene(scene_file(study, time)).map);
    settings["masked"] = mask.masked();
  }
  std::vector<Job> jobs;
  jobs.reserve(times.size());
  for (const Time time : times) {
    jobs.push_back({.name = "samples/" + stamp(time),
                    .time = time,
                    .inputs = {scene_file(study, time)},
                    .settings = settings,
                    .make = [&, time](Outputs& out) {
                      const Scene scene = read_scene(scene_file(study, time));
                      if (scene.missing_share(mask.masked()) <= study.max_missing())
                        out.write_npy(stage.layout().samples().target(time), scene.map);
                    }});
  }
  stage.run("images", std::move(jobs));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  std::string run;
  bool images = false;
  return dart::run_stage(
      {.name = "regrid",
       .summary = "Writes each sample: its target, and its predictors on both grids.",
       .example = "dart-regrid --shard 0/4",
       .sections = {"region"},
       .per_item = true,
       .options = {{"--run", &run, "Make the samples of this forecast run, or of the latest"},
                   {"--images", &images, "Make only targets, as a hindcast needs"}}},
      argc, argv, [&](dart::Stage& stage) {
        if (!run.empty()) {
          dart::regrid_run(stage, run);
        } else {
          (images ? dart::regrid_images : dart::regrid)(stage);
        }
      });
}
