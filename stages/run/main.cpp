#include <algorithm>

#include "common/core/text.h"
#include "stages/run/make_process.h"
#include "stages/run/preflight.h"

namespace dart {
namespace {

struct RunOptions {
  std::string target;
  bool refresh = false;
};

std::string settings_reference() {
  Study study;
  ModelSettings model;
  return fmt::format(
      "# Settings\n\n`dart-run settings` prints this page. Relative paths start from the folder of "
      "`pipeline.yaml`. Any\n"
      "setting can be overridden with `--set key.path=value`.\n\n{}\n## Models\n\nEach stands under "
      "`models.NAME`.\n\n{}",
      settings_table(declare(study, {})), settings_table(declare(model)));
}

/// The stage of a target such as regrid or train-dart.
std::string stage_of_target(Stage& stage, const std::string& target) {
  std::vector<std::string> targets = stage_names();
  for (const std::string& model : stage.models()) {
    for (const char* name : {"train", "predict", "calibrate", "verify"})
      targets.push_back(fmt::format("{}-{}", name, model));
  }
  if (std::ranges::count(targets, target) == 0) {
    throw InputError("there is no target '{}'; did you mean '{}'? The stages are {}", excerpt(target),
                     nearest_name(target, targets), fmt::join(stage_names(), ", "));
  }
  return target.substr(0, target.find('-'));
}

/// --force, --only and --shard are for the target alone: the stages before it are just brought up to date.
std::string target_flags(const Arguments& arguments, const std::string& last) {
  std::string flags = arguments.force ? "--force" : "";
  if (arguments.only.empty() && arguments.shard.count == 1) return flags;
  if (last != "era5" && last != "himawari" && last != "regrid" && last != "predict") {
    throw InputError(
        "--only and --shard need a target that works item by item: era5, himawari, regrid or predict");
  }
  for (const Time time : arguments.only) flags += " --only " + iso(time);
  return flags + fmt::format(" --shard {}/{}", arguments.shard.index, arguments.shard.count);
}

void run_pipeline(Stage& stage, const RunOptions& options) {
  const Arguments& arguments = stage.arguments();
  const bool whole = options.target.empty() || options.target == "all";
  const std::string target = whole ? "report" : options.target;
  const std::string last = stage_of_target(stage, target);
  const std::string flags =
      fmt::format("--threads {}{}", arguments.threads, arguments.quiet ? " --quiet" : "");
  std::map<std::string, std::string> variables{
      {"DART_CONFIG", fs::absolute(arguments.config.empty() ? "pipeline.yaml" : arguments.config)},
      {"DART_SET", fmt::format("{}", fmt::join(arguments.overrides, "\n"))},
      {"DART_MODELS", fmt::format("{}", fmt::join(stage.models(), " "))},
      {"DART_FLAGS",
       flags + (arguments.dry_run ? " --dry-run" : "") + (whole && arguments.force ? " --force" : "")},
      {"DART_FETCH_FLAGS", options.refresh ? "--refresh" : ""},
      {"DART_TARGET_FLAGS", target_flags(arguments, last)}};
  if (whole) variables["DART_TARGET_FLAGS"] = "";
  check_prerequisites(stage, last);

  if (arguments.dry_run) {
    // What is ahead depends on the events, so a new study's are listed in a scratch folder.
    const TemporaryFolder scratch;
    if (!fs::exists(stage.layout().root) && last != "catalog") {
      variables["DART_SET"] +=
          (arguments.overrides.empty() ? "workdir=" : "\nworkdir=") + Json(scratch.path().string()).dump();
      auto for_real = variables;
      for_real["DART_FLAGS"] = flags;
      stage.fail(run_make({"catalog"}, for_real));
    }
    if (stage.status() == 0) stage.fail(run_make({target}, variables));
    return;
  }
  const NamedLock only_run = stage.workspace().lock("run", NamedLock::Mode::kTry);
  if (!only_run.held())
    throw TryLater("another dart-run is at work in {}; wait for it to end", stage.layout().root);
  stage.fail(run_make({fmt::format("--jobs={}", std::max(arguments.threads, 2)), target}, variables));
  if (stage.status() == 0 && last == "report")
    fmt::print("The report is {}\n", stage.layout().report().string());
}

void run(Stage& stage, const RunOptions& options) {
  if (options.target == "models") {
    fmt::print("{}\n", fmt::join(stage.models(), "\n"));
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
       .example = "dart-run train --model dart --set device=cuda",
       .sections = {"workdir"},
       .per_item = true,
       .per_model = true,
       .options = {{"target", &options.target,
                    "catalog, era5, himawari, manifest, regrid, normalize, train, predict, calibrate, verify "
                    "or report. "
                    "models, settings and schema print those instead"},
                   {"--refresh", &options.refresh, "Ask again for data that were absent or preliminary"}}},
      argc, argv, [&](dart::Stage& stage) { dart::run(stage, options); });
}
