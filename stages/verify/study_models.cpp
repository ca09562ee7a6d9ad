#include "stages/verify/study_models.h"

#include "common/arrays/npy.h"
#include "common/dataset/climatology.h"
#include "common/dataset/thresholds.h"
#include "common/scores/ensemble.h"
#include "stages/verify/logistic_rival.h"
#include "stages/verify/score_tables.h"

namespace dart {
namespace {

/// The logistic fit says yes where it gives even odds.
Comparison rival_comparison(const Scope& scope, size_t scene, const Array& observed,
                            std::vector<std::vector<float>> probabilities) {
  const std::vector<double>& thresholds = scope.thresholds;
  Array forecast(observed.shape, kNoEvent);
  for (size_t level = 0; level < thresholds.size(); ++level) {
    for (size_t pixel = 0; pixel < forecast.values.size(); ++pixel) {
      if (probabilities[level][pixel] >= 0.5)
        forecast.values[pixel] = std::min(forecast.values[pixel], static_cast<float>(thresholds[level]));
    }
  }
  Comparison comparison(scene, as_members(forecast), scope.target.oriented(observed));
  comparison.probabilities = std::move(probabilities);
  return comparison;
}

void score_model(Stage& stage, const std::string& name, const Split& split, const Thresholds& thresholds,
                 size_t members, const MetricChoice& choice, const std::vector<std::string>& notes,
                 Outputs& out) {
  const Layout layout = stage.layout();
  const VerifySettings& settings = stage.study().verify;
  const Target& target = thresholds.target;
  const Shape shape = read_sample_grids(stage).target.shape();
  const auto read_observed = [&](size_t scene) {
    return read_npy(layout.samples().target(split.test[scene]), shape);
  };
  Verification verification(settings, thresholds, choice, {split.test, split.test.size(), settings}, members,
                            read_observed, out.threads());
  verification.notes = notes;
  for (const char* variant : {"raw", "calibrated"}) verification.add_forecast(variant);
  for (const char* variant : {"raw", "calibrated"})
    verification.add_reference("climatology", variant, {error_family, fss_family});
  std::optional<LogisticRival> rival;
  if (members > 1 && choice.wants("brier_skill")) {
    rival.emplace(stage, thresholds, split.train, out.threads());
    verification.add_reference("logistic", "raw", {brier_family});
  }

  const Calibration calibration =
      Calibration::read(layout.quantile_map(name), layout.ensemble_calibration(name), target);
  const std::vector<EventRule> plain_rules = verification.plain_rules();
  const std::vector<EventRule> rules = calibration.rules_for(thresholds.values, members);
  const Array climatology = as_members(read_npy(layout.climatology(), shape));
  const Array calibrated_climatology =
      Calibration{QuantileMap(layout.climatology_map(name), target)}.apply(climatology);

  verification.run([&](size_t scene, const Submit& submit) {
    const Time time = split.test[scene];
    const Array observed = read_observed(scene);
    const Array raw = read_members(layout.prediction(name, "test", time), members, shape);
    Array climatology_crps;
    if (members > 1 && choice.wants("crpss"))
      climatology_crps =
          crps_maps(climatological_ensemble(layout.samples(), shape, split.train, time), observed.values);
    const auto submit_forecast = [&](Array forecast, const std::vector<EventRule>& its_rules,
                                     const Inflation& inflation) {
      Comparison comparison = Comparison::of(target, scene, std::move(forecast), observed, its_rules);
      if (!climatology_crps.values.empty()) comparison.climatology_crps = climatology_crps.plane(kFairCrps);
      comparison.allow_for(inflation);
      submit(comparison);
    };
    submit_forecast(raw, plain_rules, {});
    submit_forecast(calibration.apply(raw), rules, calibration.inflation);
    for (const Array* reference : {&climatology, &calibrated_climatology})
      submit(Comparison::of(target, scene, *reference, observed));
    if (rival) submit(rival_comparison(verification.scope, scene, observed, rival->probabilities(time)));
  });
  inform("{}: {}", name, write_scores(verification, layout.scores(name), out));
}

std::vector<std::string> notes_of(Stage& stage, const std::string& name) {
  std::vector<std::string> notes = read_data_notes(stage);
  if (!stage.study().models.at(name).borrow.empty()) {
    const Grid home = read_json(stage.input(stage.layout().model(name)))
                          .value("/borrowed/grid"_json_pointer, read_sample_grids(stage).target);
    notes.push_back(
        fmt::format("{} was trained in another study, on {}. Only its calibration was fitted here.", name,
                    home.bounds().describe()));
  }
  if (stage.study().models.at(name).ensemble.input_noise > 0)
    notes.push_back(name + " takes smooth noise on its inputs, as a stand-in for an ensemble of them.");
  return notes;
}

}  // namespace

void verify_models(Stage& stage, const MetricChoice& choice) {
  const Layout layout = stage.layout();
  const Split split = read_split(stage);
  const Thresholds thresholds = read_thresholds(stage);
  for (const std::string& name : stage.models()) {
    const size_t members = count_members(stage.input(layout.prediction(name, "test", split.test.front())));
    const std::vector<std::string> notes = notes_of(stage, name);
    Job job{.name = name,
            .inputs = {layout.split(), layout.climatology(), layout.quantile_map(name),
                       layout.climatology_map(name)},
            .settings = scoring_settings(stage, thresholds, choice),
            .make = [&](Outputs& out) {
              score_model(stage, name, split, thresholds, members, choice, notes, out);
            }};
    job.settings["notes"] = notes;
    for (const Time time : split.test)
      job.inputs.insert(job.inputs.end(),
                        {layout.prediction(name, "test", time), layout.samples().target(time)});
    if (members > 1) {
      job.inputs.insert(job.inputs.end(), {layout.ensemble_calibration(name), layout.stats()});
      for (const Time time : split.test) job.inputs.push_back(layout.samples().coarse(time));
      for (const Time time : split.train)
        job.inputs.insert(job.inputs.end(), {layout.samples().coarse(time), layout.samples().target(time)});
    }
    stage.run(name, std::move(job));
  }
}

}  // namespace dart
