#include "common/core/random.h"
#include "common/core/text.h"
#include "common/dataset/climatology.h"
#include "common/dataset/thresholds.h"
#include "common/scores/ensemble.h"
#include "common/scores/percentiles.h"
#include "stages/verify/file_quantity.h"
#include "stages/verify/paired_files.h"
#include "stages/verify/score_tables.h"
#include "stages/verify/study_models.h"

namespace dart {
namespace {

struct VerifyOptions {
  std::string forecast;
  std::string observed;
  std::string out;
  std::string variable;
  std::string quantity;
  std::string metrics;
  bool hindcast = false;
};

/// With no training data, the climatology of a scene is the observations of other episodes. Empty if there
/// are too few.
Array other_observations(const PairedFiles& files, const SceneList& scenes, size_t scene) {
  constexpr size_t kMostCandidates = 4000;  // or time would grow with the square of the scenes
  const size_t count = scenes.blocks.size();
  std::vector<size_t> others;
  for (size_t stride = 1 + count / kMostCandidates, first = 0; first < count; first += stride) {
    const size_t other = std::min(first + hash_of(first) % stride, count - 1);
    if (scenes.blocks[other] != scenes.blocks[scene]) others.push_back(other);
  }
  if (others.size() < 2) return {};
  const auto end = others.begin() + std::min(others.size(), kClimatologyMembers);
  std::ranges::partial_sort(others, end, {}, [&](size_t other) {
    return std::pair(
        scenes.times.empty() ? Unlikeness() : unlikeness(scenes.times[other], scenes.times[scene]),
        hash_of(scene, other));
  });
  Array members;
  for (const size_t other : std::span(others.begin(), end)) {
    const Array map = files.observed.read(other);
    members.values.insert(members.values.end(), map.values.begin(), map.values.end());
    members.shape = {members.values.size() / map.values.size(), map.values.size()};
  }
  return members;
}

void score_files(const Study& study, const VerifyOptions& options, const MetricChoice& choice, Outputs& out) {
  const QuantitySettings& stated = study.observations.quantity;
  const PairedFiles files = pair_files(options.forecast, options.observed, options.variable, stated.name);
  if (files.observed.members > 1)
    throw InputError("{} has {} members; observations have one", options.observed, files.observed.members);
  const Target target = target_of(files, stated);
  const size_t count = files.observed.count;
  const auto read_observed = checked_observations(files.observed, target);
  const Thresholds thresholds =
      resolve_thresholds(study.verify, target, [&](const std::vector<double>& percents) {
        return percentiles_of(count, read_observed, percents, out.threads());
      });
  Verification verification(study.verify, thresholds, choice, {files.times, count, study.verify},
                            files.forecast.members, read_observed, out.threads());
  const auto read_forecast = checked_forecasts(files.forecast, verification.scope);
  for (const std::string& comment : std::set{study.note, files.forecast.comment, files.observed.comment}) {
    if (!comment.empty()) verification.notes.push_back(excerpt(comment, 400));
  }
  verification.add_forecast("raw");
  const std::vector<EventRule> rules = verification.plain_rules();
  verification.run([&](size_t scene, const Submit& submit) {
    Comparison comparison =
        Comparison::of(target, scene, as_members(read_forecast(scene)), read_observed(scene), rules);
    Array climatology;
    if (comparison.size() > 1 && choice.wants("crpss"))
      climatology = target.oriented(other_observations(files, verification.scenes, scene));
    if (!climatology.values.empty()) climatology = crps_maps(climatology, comparison.observed.values);
    if (!climatology.values.empty()) comparison.climatology_crps = climatology.plane(kFairCrps);
    submit(comparison);
  });
  inform("{}", write_scores(verification, resolved(options.out), out));
}

void verify_files(Stage& stage, const VerifyOptions& options) {
  if (options.forecast.empty() || options.observed.empty() || options.out.empty()) {
    throw InputError("--forecast, --observed and --out go together");
  }
  if (!options.quantity.empty()) {
    Arguments arguments = stage.arguments();
    arguments.overrides.append_range(
        std::vector<std::string>{"himawari=", "observations=", "observations.quantity=" + options.quantity});
    stage.set_arguments(arguments);
  }
  stage.stand_alone();
  stage.write_in(resolved(options.out));
  const Study& study = stage.study();
  const MetricChoice choice(options.metrics, study.verify);
  stage.run("scores", {.name = "scores",
                       .inputs = {resolved(options.forecast), resolved(options.observed)},
                       .settings = {{"verify", stage.settings("verify")},
                                    {"metrics", choice.names()},
                                    {"note", study.note},
                                    {"quantity", stage.settings("observations").at("quantity")},
                                    {"variable", options.variable}},
                       .make = [&](Outputs& out) { score_files(study, options, choice, out); }});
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
       .algorithm_version = 3,
       .per_model = true,
       .options = {{"--forecast", &options.forecast,
                    "Score this file: NetCDF, or NPY shaped (N,H,W) or (N,M,H,W)"},
                   {"--observed", &options.observed, "Against this one"},
                   {"--out", &options.out, "Into this folder"},
                   {"--variable", &options.variable, "The NetCDF variable, where there are several"},
                   {"--quantity", &options.quantity,
                    "What they hold: tbb, rain, or your own like '{name: gust, event: above}'. By default "
                    "their units decide"},
                   {"--hindcast", &options.hindcast, "Score the last hindcast, by lead time"},
                   {"--metrics", &options.metrics, "Only these, such as csi,fss"}}},
      argc, argv, [&](dart::Stage& stage) {
        const bool own_files = !(options.forecast + options.observed + options.out).empty();
        if (own_files) {
          dart::verify_files(stage, options);
        } else if (!options.quantity.empty()) {
          throw dart::InputError(
              "--quantity goes with --forecast and --observed; a study has observations.quantity");
        } else if (options.hindcast) {
          dart::verify_leads(stage, options.metrics);
        } else {
          dart::verify_models(stage, dart::MetricChoice(options.metrics, stage.study().verify));
        }
      });
}
