#include "common/dataset/forecast_run.h"
#include "common/dataset/provenance.h"
#include "common/dataset/stored_model.h"
#include "stages/predict/predictor.h"

namespace dart {
namespace {

void predict_held_out(Stage& stage) {
  const Split split = read_split(stage);
  std::vector<Time> times = split.val;
  times.insert(times.end(), split.test.begin(), split.test.end());
  stage.check_only(times);
  for (const std::string& name : stage.models()) {
    // In a dry run they may be about to be repaired.
    if (!stage.arguments().dry_run) check_weights(stage, name);
    Predictor predictor(stage, name, stage.layout().samples(), stage.layout().samples().grids());
    predictor.refuse_overlap(split);
    std::vector<Job> jobs;
    for (const auto& [part, members] : split.parts()) {
      if (part == "train") continue;
      const std::string folder = fs::path(name) / part;
      for (const Time time : members)
        jobs.push_back(predictor.job(folder, time, stage.layout().prediction(name, part, time),
                                     part == "test" ? stage.layout().extreme_part(name, time) : fs::path()));
      stage.retire_others(jobs, folder);
    }
    predictor.run(std::move(jobs));
  }
}

void predict_run(Stage& stage, const std::string& wanted_run) {
  const ForecastRun run = ForecastRun::open(stage.study(), wanted_run);
  stage.write_in(run.folder);
  for (const std::string& name : stage.models()) {
    if (!fs::exists(run.samples().grids()))
      throw MissingArtifact("{} does not exist yet; run dart-regrid --run first, or dart-run forecast",
                            run.samples().grids());
    check_weights(stage, name);
    Predictor predictor(stage, name, run.samples(), run.samples().grids());
    predictor.expect_input_members(run.steps.front().time);
    std::vector<Job> jobs;
    for (const auto& [time, assessed] : as_gated_for(stage, run, name).steps) {
      if (assessed) jobs.push_back(predictor.job(name, time, run.prediction(name, time)));
    }
    stage.retire_others(jobs, name);
    predictor.run(std::move(jobs));
  }
}

void predict_folder(Stage& stage, const fs::path& samples, const fs::path& out) {
  const std::vector<std::string> names = stage.models();
  if (names.size() != 1) throw InputError("--samples takes one model; name it with --model");
  std::vector<Time> times;
  constexpr std::string_view kEnding = "_coarse.npy";
  for (const fs::path& file : find_files({samples}, "--samples")) {
    const std::string name = file.filename();
    if (name.ends_with(kEnding) && file.parent_path() == samples)
      times.push_back(parse_time(name.substr(0, name.size() - kEnding.size())));
  }
  if (times.empty())
    throw InputError("--samples: {} has no STAMP{} files; dart-regrid writes them", samples, kEnding);
  stage.check_only(times);
  check_weights(stage, names.front());
  stage.write_in(out);
  // A split's folder holds links, and its grids lie beside their files.
  const SampleFolder folder{samples};
  fs::path grids = folder.grids();
  if (!fs::exists(grids)) grids = SampleFolder{resolved(folder.coarse(times.front())).parent_path()}.grids();
  const bool described = fs::exists(grids);
  Predictor predictor(stage, names.front(), folder, described ? grids : stage.layout().samples().grids());
  for (const Time time : described ? std::vector<Time>{} : times) predictor.refuse_strange_channels(time);
  predictor.expect_input_members(times.front());
  std::vector<Job> jobs;
  jobs.reserve(times.size());
  for (const Time time : times) jobs.push_back(predictor.job("samples", time, out / (stamp(time) + ".npy")));
  predictor.run(std::move(jobs));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  std::string samples;
  std::string out;
  std::string run;
  return dart::run_stage(
      {.name = "predict",
       .summary = "Writes each model's forecasts, in physical units, for the validation and test samples or "
                  "for a folder.",
       .example = "dart-predict --model dart --samples work/samples --out forecasts",
       .sections = {"device"},
       .algorithm_version = 2,
       .per_item = true,
       .per_model = true,
       .takes_turns = true,
       .options = {{"--run", &run, "Forecast the steps of this run of dart-nwp, or of the latest"},
                   {"--samples", &samples, "Forecast every sample in this folder"},
                   {"--out", &out, "The folder for those forecasts"}}},
      argc, argv, [&](dart::Stage& stage) {
        if (!stage.arguments().dry_run) dart::uses_cuda(stage.study().device);
        if (samples.empty() != out.empty()) throw dart::InputError("--samples and --out go together");
        if (!run.empty()) {
          dart::predict_run(stage, run);
        } else if (samples.empty()) {
          dart::predict_held_out(stage);
        } else {
          dart::predict_folder(stage, dart::resolved(samples), dart::resolved(out));
        }
      });
}
