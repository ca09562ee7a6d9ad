#include <algorithm>
#include <cmath>
#include <mutex>

#include "common/settings/prerequisites.h"
#include "stages/predict/forecaster.h"

namespace dart {
namespace {

/// Makes the jobs of one model on one folder of samples. The weights load only if some job is stale.
class Predictor {
 public:
  Predictor(Stage& stage, std::string name, SampleFolder samples, const fs::path& grids)
      : stage_(stage),
        name_(std::move(name)),
        samples_(std::move(samples)),
        description_(read_json(stage.input(stage.layout().model(name_)))),
        card_(description_),
        grids_(read_json(stage.input(grids))),
        channels_(find_inputs(name_, card_.inputs, grids_.channels)) {
    if (grids_.coarse != card_.coarse_grid || grids_.target != card_.target_grid) {
      throw InputError(
          "the samples in {} are not on the grids that '{}' was trained on ({}); rerun dart-train, or make "
          "the "
          "samples with its region and margin",
          samples_.root, name_, card_.coarse_grid.bounds().describe());
    }
  }

  /// Scores and calibration are honest only on times that the model has not learnt from.
  void refuse_overlap(const Split& split) const {
    const auto time_of = [&](const char* key) { return parse_time(description_.at(key).get<std::string>()); };
    if (time_of("last_train_time") < split.val.front() && time_of("last_val_time") < split.test.front())
      return;
    if (!description_.contains("borrowed")) {
      throw InputError(
          "'{}' was trained on an earlier split, and has seen times that are now held out; rerun dart-{}",
          name_, is_classical(card_.arch) ? "baseline" : "train");
    }
    if (description_["borrowed"].at("overlaps")) {
      throw InputError(
          "'{}' learnt from part of this region up to {}, so it may have seen the held-out scenes; move this "
          "study's splits after that",
          name_, iso(time_of("last_val_time")));
    }
  }

  /// For bare arrays, whose channels only their values can vouch for.
  void refuse_strange_channels(Time time) const {
    constexpr double kMostDeviations = 6;
    const Array inputs = read_inputs(samples_.coarse(time), grids_.coarse_shape(), channels_);
    for (size_t input = 0; input < channels_.size(); ++input) {
      const auto strays = [&](float value) {
        return !(std::abs(value - card_.mean[input]) <= kMostDeviations * card_.std[input]);
      };
      if (!std::ranges::all_of(inputs.plane(input), strays)) continue;
      throw InputError(
          "{}: channel {} does not look like {}; put the grids.json of these samples beside them",
          samples_.coarse(time), channels_[input], card_.inputs[input]);
    }
  }

  /// `extreme_part` may be empty.
  Job job(const std::string& folder, Time time, const fs::path& output, const fs::path& extreme_part = {}) {
    return {
        .name = folder + "/" + stamp(time),
        .time = time,
        .inputs = {stage_.layout().model(name_), stage_.layout().weights(name_), samples_.coarse(time)},
        .settings = {{"channels", channels_}},
        .make = [=, this](Outputs& out) {
          const Forecast forecast =
              forecaster()(read_inputs(samples_.coarse(time), grids_.coarse_shape(), channels_));
          if (!std::ranges::all_of(forecast.kelvin.values, [](float value) { return std::isfinite(value); }))
            throw Error("'{}' gives values that are not finite; train it again", name_);
          out.write_npy(output, forecast.kelvin);
          if (!extreme_part.empty() && !forecast.extreme.values.empty())
            out.write_npy(extreme_part, forecast.extreme);
          out.note("device", !is_classical(card_.arch) && uses_cuda(stage_.study().device) ? "cuda" : "cpu");
        }};
  }

 private:
  const Forecaster& forecaster() {
    const std::scoped_lock lock(loading_);
    // One thread to a sample, so that the bytes do not depend on how many there are.
    if (!forecaster_)
      forecaster_ = load_forecaster(card_, stage_.layout().weights(name_),
                                    choose_compute(stage_.study().device, "float32", 1));
    return forecaster_;
  }

  Stage& stage_;
  std::string name_;
  SampleFolder samples_;
  Json description_;
  ModelCard card_;
  SampleGrids grids_;
  std::vector<size_t> channels_;
  std::mutex loading_;
  Forecaster forecaster_;
};

void predict_held_out(Stage& stage) {
  const Split split = read_split(stage);
  std::vector<Time> times = split.val;
  times.insert(times.end(), split.test.begin(), split.test.end());
  stage.check_only(times);
  for (const std::string& name : stage.models()) {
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
    stage.run(name, std::move(jobs));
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
  stage.write_in(out);
  // A split's folder holds links, and its grids lie beside their files.
  const SampleFolder folder{samples};
  fs::path grids = folder.grids();
  if (!fs::exists(grids)) grids = SampleFolder{resolved(folder.coarse(times.front())).parent_path()}.grids();
  const bool described = fs::exists(grids);
  Predictor predictor(stage, names.front(), folder, described ? grids : stage.layout().samples().grids());
  for (const Time time : described ? std::vector<Time>{} : times) predictor.refuse_strange_channels(time);
  std::vector<Job> jobs;
  jobs.reserve(times.size());
  for (const Time time : times) jobs.push_back(predictor.job("samples", time, out / (stamp(time) + ".npy")));
  stage.run(names.front(), std::move(jobs));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  std::string samples;
  std::string out;
  return dart::run_stage(
      {.name = "predict",
       .summary =
           "Writes each model's forecasts, in kelvin, for the validation and test samples or for a folder.",
       .example = "dart-predict --model dart --samples work/samples --out forecasts",
       .sections = {"device"},
       .algorithm_version = 2,
       .per_item = true,
       .per_model = true,
       .takes_turns = true,
       .options = {{"--samples", &samples, "Forecast every sample in this folder"},
                   {"--out", &out, "The folder for those forecasts"}}},
      argc, argv, [&](dart::Stage& stage) {
        if (!stage.arguments().dry_run) dart::uses_cuda(stage.study().device);
        if (samples.empty() != out.empty()) throw dart::InputError("--samples and --out go together");
        if (samples.empty()) {
          dart::predict_held_out(stage);
        } else {
          dart::predict_folder(stage, dart::resolved(samples), dart::resolved(out));
        }
      });
}
