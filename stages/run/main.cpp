#include "stages/run/forecasting.h"
#include "stages/run/init.h"
#include "stages/run/local_run.h"
#include "stages/run/preflight.h"
#include "stages/run/site.h"
#include "stages/run/slurm.h"
#include "stages/run/status.h"
#include "stages/run/upkeep.h"

namespace dart {
namespace {

struct RunOptions {
  std::string target;
  bool refresh = false;
  bool rehash = false;
  bool slurm = false;
  std::string site;
  std::string run;
  bool json = false;
};

std::string settings_reference() {
  Study study;
  ModelSettings model;
  Resources resources;
  return fmt::format(R"(# Settings

`dart-run settings` prints this page. Relative paths start from the folder of the file that holds them.
`--set key.path=value` replaces one setting of the study, or one whole section.

## pipeline.yaml

{}
## Models

Each of these stands under `models.NAME`.

{}
## The site profile

For [Slurm](slurm.md). Each of these stands at the top, for all stages, or under `stages.NAME`, for one.

{})",
                     settings_table(declare(study, {})), settings_table(declare(model)),
                     settings_table(declare(resources, {})));
}

/// One dart-run at a time changes a work folder, and one other may forecast in it.
std::unique_ptr<NamedLock> claim_work_folder(Stage& stage, const char* purpose = "run") {
  if (stage.arguments().dry_run) return nullptr;
  auto lock = std::make_unique<NamedLock>(stage.workspace().lock_file(), purpose, NamedLock::Mode::kTry);
  if (!lock->held())
    throw TryLater("another dart-run is at work in {}; wait for it to end", stage.layout().root);
  return lock;
}

void run_pipeline(Stage& stage, const RunOptions& options) {
  const Dag dag(stage, options.target, options.refresh);
  check_prerequisites(stage, dag.targets());
  const auto claim = claim_work_folder(stage);
  if (options.rehash && claim) rehash(stage);
  if (options.slurm) {
    submit_to_slurm(stage, dag, options.site);
  } else if (stage.arguments().dry_run) {
    preview(stage, dag);
  } else {
    run_locally(stage, dag);
    if (stage.status() == 0 && dag.goal() == "report")
      fmt::print("The report is {}\n", stage.layout().report().string());
  }
}

void run(Stage& stage, const RunOptions& options) {
  const bool forecasts = options.target == "forecast" || options.target == "hindcast";
  if (!options.run.empty() && !forecasts)
    throw InputError("--run goes with the targets forecast and hindcast");
  if (forecasts && options.slurm) {
    submit_forecast(stage, options.target, options.run, options.site);
  } else if (forecasts) {
    const auto claim = claim_work_folder(stage, options.target.c_str());
    (options.target == "forecast" ? run_forecast : run_hindcast)(stage, options.run);
  } else if (options.target == "init") {
    write_configuration(stage.arguments());
  } else if (options.target == "status") {
    print_status(stage, Dag(stage, "", false), options.json);
  } else if (options.target == "prune") {
    const auto claim = claim_work_folder(stage);
    prune(stage, Dag(stage, "train", false));
  } else if (options.target == "models") {
    fmt::print("{}\n", fmt::join(stage.models(), "\n"));
  } else if (options.target == "makers") {
    fmt::print("{}\n", makers_of(stage.study()));
  } else if (options.target == "scene-maker") {
    fmt::print("{}\n", scene_maker_of(stage.study()));
  } else if (options.target == "schema") {
    fmt::print("{}", json_text(study_schema()));
  } else if (options.target == "settings") {
    fmt::print("{}", settings_reference());
  } else {
    run_pipeline(stage, options);
  }
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  dart::RunOptions options;
  return dart::run_stage(
      {.name = "run",
       .summary = "Brings a stage, and all before it, up to date. By default that is the report.",
       .example = "dart-run train --model dart --slurm --site cluster.yaml",
       .sections = {"workdir"},
       .per_item = true,
       .per_model = true,
       .options =
           {{"target", &options.target,
             fmt::format(
                 "A stage: {}. Or forecast, hindcast, fetch (predictors and scenes), status, init (write a "
                 "pipeline.yaml), prune (free disk), or models, makers, scene-maker, settings or schema "
                 "(print those)",
                 fmt::join(dart::stages_with(&dart::StageFolder::in_study), ", "))},
            {"--run", &options.run,
             "A forecast's start, or latest (the default); or a hindcast's FIRST..LAST"},
            {"--refresh", &options.refresh, "Ask again for data that were absent or preliminary"},
            {"--rehash", &options.rehash, "Read every file again, and repair what dart-audit found"},
            {"--slurm", &options.slurm, "Submit the stale stages to Slurm, and return"},
            {"--site", &options.site,
             "The cluster's profile (default: DART_SITE, or ~/.config/dart/site.yaml)"},
            {"--json", &options.json, "Print the status as JSON"}}},
      argc, argv, [&](dart::Stage& stage) { dart::run(stage, options); });
}
