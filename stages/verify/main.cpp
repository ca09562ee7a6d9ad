#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/core/text.h"
#include "common/dataset/dataset.h"
#include "common/scores/quantile_map.h"
#include "stages/verify/paired_files.h"
#include "stages/verify/score_tables.h"

namespace dart {
namespace {

struct VerifyOptions {
  std::string forecast;
  std::string observed;
  std::string out;
  std::string variable;
  std::string metrics;
};

Json settings_of(Stage& stage, const Verification& verification) {
  return {
      {"verify", stage.settings("verify")}, {"metrics", verification.metrics}, {"notes", verification.notes}};
}

void score_model(Stage& stage, const std::string& name, const std::vector<Time>& times,
                 Verification verification, Outputs& out) {
  const Layout layout = stage.layout();
  const Shape shape = read_sample_grids(stage).target.shape();
  const QuantileMap calibration(layout.quantile_map(name));
  const std::vector<float> climatology = read_npy(layout.climatology(), shape).values;
  const std::vector<float> calibrated_climatology =
      QuantileMap(layout.climatology_map(name)).apply(climatology);

  const std::vector<SceneScores> blank(times.size());
  verification.series = {{"", "raw", blank},
                         {"", "calibrated", blank},
                         {"climatology", "raw", blank},
                         {"climatology", "calibrated", blank}};
  parallel_for(times.size(), out.threads(), [&](size_t scene) {
    const Array observed = read_npy(layout.samples().target(times[scene]), shape);
    const Array raw = read_npy(layout.prediction(name, "test", times[scene]), shape);
    const std::vector<float> calibrated = calibration.apply(raw.values);
    for (size_t series = 0;
         const auto* forecast : {&raw.values, &calibrated, &climatology, &calibrated_climatology}) {
      verification.series[series++].scenes[scene] = score_scene(*forecast, observed, verification.settings);
    }
  });
  for (const Time time : times) verification.scene_names.push_back(iso(time));
  verification.add_every_pixel_cold();
  verification.write(layout.scores(name), out);
  inform("{}: {}", name, verification.summary());
}

void verify_models(Stage& stage, const VerifyOptions& options) {
  const Layout layout = stage.layout();
  const std::set<std::string> metrics = parse_metrics(options.metrics);
  const std::vector<Time> times = read_split(stage).test;
  const Verification verification{stage.study().verify, metrics, read_data_notes(stage), {}, {}};
  for (const std::string& name : stage.models()) {
    Job job{.name = name,
            .inputs = {layout.split(), layout.climatology(), layout.quantile_map(name),
                       layout.climatology_map(name)},
            .settings = settings_of(stage, verification),
            .make = [&](Outputs& out) { score_model(stage, name, times, verification, out); }};
    for (const Time time : times)
      job.inputs.insert(job.inputs.end(),
                        {layout.prediction(name, "test", time), layout.samples().target(time)});
    stage.run(name, std::move(job));
  }
}

void score_files(const VerifyOptions& options, Verification verification, Outputs& out) {
  const PairedFiles files = pair_files(options.forecast, options.observed, options.variable);
  for (const std::string& comment : std::set{files.forecast.comment, files.observed.comment}) {
    if (!comment.empty()) verification.notes.push_back(excerpt(comment, 400));
  }
  verification.scene_names = files.observed.names;
  verification.series = {{"", "raw", std::vector<SceneScores>(files.observed.names.size())}};
  parallel_for(files.observed.names.size(), out.threads(), [&](size_t scene) {
    verification.series[0].scenes[scene] =
        score_scene(files.forecast.read(scene).values, files.observed.read(scene), verification.settings);
  });
  verification.add_every_pixel_cold();
  verification.write(resolved(options.out), out);
  inform("{}", verification.summary());
}

void verify_files(Stage& stage, const VerifyOptions& options) {
  if (options.forecast.empty() || options.observed.empty() || options.out.empty()) {
    throw InputError("--forecast, --observed and --out go together");
  }
  stage.stand_alone();
  stage.write_in(resolved(options.out));
  Verification verification{stage.study().verify, parse_metrics(options.metrics), {}, {}, {}};
  if (!stage.study().note.empty()) verification.notes.push_back(stage.study().note);
  Job job{.name = "scores",
          .inputs = {resolved(options.forecast), resolved(options.observed)},
          .settings = settings_of(stage, verification),
          .make = [&](Outputs& out) { score_files(options, verification, out); }};
  job.settings["variable"] = options.variable;
  stage.run("scores", std::move(job));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  dart::VerifyOptions options;
  return dart::run_stage(
      {.name = "verify",
       .summary = "Scores each model on the test split, raw and calibrated, beside what no skill scores. Or "
                  "scores any pair of files.",
       .example = "dart-verify --forecast forecast.nc --observed observed.nc --out scores --metrics csi,bias",
       .sections = {"verify"},
       .per_model = true,
       .options = {{"--forecast", &options.forecast,
                    "Score this file: NetCDF, or NPY shaped (N,H,W), in kelvin"},
                   {"--observed", &options.observed, "Against this one"},
                   {"--out", &options.out, "Into this folder"},
                   {"--variable", &options.variable, "The NetCDF variable, where there are several"},
                   {"--metrics", &options.metrics, "Only these, such as csi,rmse"}}},
      argc, argv, [&](dart::Stage& stage) {
        const bool own_files = !(options.forecast + options.observed + options.out).empty();
        (own_files ? dart::verify_files : dart::verify_models)(stage, options);
      });
}
