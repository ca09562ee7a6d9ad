#include <algorithm>
#include <map>

#include "common/dataset/dataset.h"
#include "common/dataset/events.h"
#include "common/dataset/forecast_run.h"
#include "common/fields/gridded_artifacts.h"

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

void write_sample(const Layout& layout, Time time, const Era5Month& month, const SampleGrids& grids,
                  const Interpolator& interpolator, Outputs& out) {
  const auto step = std::ranges::find(month.times, time);
  if (step == month.times.end()) {
    throw InputError("{} does not hold {}; rerun dart-manifest", layout.era5(time), iso(time));
  }
  const Scene scene = read_scene(layout.himawari(time));
  if (scene.grid != grids.target) {
    throw InputError("{} is not on the region's grid; rerun dart-himawari", layout.himawari(time));
  }
  const Array coarse = read_era5_step(layout.era5(time), grids.channels, step - month.times.begin());
  Array predictor(grids.predictor_shape());
  for (size_t channel = 0; channel < grids.channels.size(); ++channel) {
    interpolator.apply(coarse.plane(channel), predictor.plane(channel));
  }
  out.write_npy(layout.samples().coarse(time), coarse);
  out.write_npy(layout.samples().predictor(time), predictor);
  out.write_npy(layout.samples().target(time), scene.kelvin);
}

void regrid(Stage& stage) {
  const Layout layout = stage.layout();
  const std::vector<Time> times = read_manifest_times(stage);
  if (times.empty()) throw InputError("every event is excluded; {} gives the reasons", layout.excluded());
  stage.check_only(times);
  const Months months = read_months(stage, times);
  const RegionSettings region = read_region(stage);
  const SampleGrids grids{stage.study().era5.variables, months.begin()->second.grid, region.grid()};
  const Interpolator interpolator(grids.coarse, grids.target);
  const Json settings{{"region", region_json(region)}, {"variables", grids.channels}};

  const Job shared{
      .name = "grids", .inputs = {months.begin()->first}, .settings = settings, .make = [&](Outputs& out) {
        out.write_json(layout.samples().grids(), grids);
        out.write_npy(layout.samples().row_weights(), interpolator.row_matrix());
        out.write_npy(layout.samples().column_weights(), interpolator.column_matrix());
      }};
  if (stage.arguments().shard.index == 0) stage.run("grids", shared);

  std::vector<Job> jobs;
  jobs.reserve(times.size());
  for (const Time time : times) {
    jobs.push_back({.name = "samples/" + stamp(time),
                    .time = time,
                    .inputs = {layout.era5(time), layout.himawari(time)},
                    .settings = settings,
                    .make = [&, time](Outputs& out) {
                      write_sample(layout, time, months.at(layout.era5(time)), grids, interpolator, out);
                    }});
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
  const Layout layout = stage.layout();
  std::vector<Job> jobs;
  for (const Time time : read_events(stage)) {
    if (!fs::exists(layout.himawari(time))) continue;
    jobs.push_back({.name = "samples/" + stamp(time),
                    .time = time,
                    .inputs = {layout.himawari(time)},
                    .settings = {{"max_missing", stage.study().himawari.max_missing}},
                    .make = [&, time](Outputs& out) {
                      const Scene scene = read_scene(layout.himawari(time));
                      if (scene.missing_share() <= stage.study().himawari.max_missing)
                        out.write_npy(layout.samples().target(time), scene.kelvin);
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
