#include "common/arrays/npy.h"
#include "common/core/csv.h"
#include "common/dataset/hindcast.h"
#include "common/dataset/stored_model.h"
#include "common/dataset/thresholds.h"
#include "common/dataset/weather_model.h"
#include "stages/verify/score_tables.h"
#include "stages/verify/study_models.h"

namespace dart {
namespace {

/// Calibrated as on reanalysis: the hindcast's own calibration would be scored on the scenes that it was
/// fitted to.
void score_lead(Stage& stage, const Thresholds& thresholds, const Calibration& calibration,
                const Shape& shape, const std::vector<HindcastScene>& scenes, const MetricChoice& choice,
                CsvWriter& table) {
  const VerifySettings& settings = stage.study().verify;
  const size_t members = count_members(scenes.front().prediction);
  std::vector<Time> times(scenes.size());
  std::ranges::transform(scenes, times.begin(), &HindcastScene::time);
  const auto read_observed = [&](size_t scene) { return read_npy(scenes[scene].observed, shape); };
  Verification verification(settings, thresholds, choice, {times, times.size(), settings}, members,
                            read_observed, stage.threads());
  for (const char* variant : {"raw", "calibrated"}) verification.add_forecast(variant);
  const std::vector<EventRule> plain_rules = verification.plain_rules();
  const std::vector<EventRule> rules = calibration.rules_for(thresholds.values, members);
  verification.run([&](size_t scene, const Submit& submit) {
    const Array observed = read_observed(scene);
    const Array raw = read_members(scenes[scene].prediction, members, shape);
    submit(Comparison::of(thresholds.target, scene, raw, observed, plain_rules));
    Comparison calibrated = Comparison::of(thresholds.target, scene, calibration.apply(raw), observed, rules);
    calibrated.allow_for(calibration.inflation);
    submit(calibrated);
  });
  add_pooled_rows(verification, {std::to_string(scenes.front().lead_hours), std::to_string(scenes.size())},
                  table);
}

}  // namespace

void verify_leads(Stage& stage, const std::string& metrics) {
  const Study& study = stage.study();
  const Layout layout = stage.layout();
  const MetricChoice choice(metrics.empty() ? "events,errors,fss,auc,crps,ssr,brier_skill" : metrics,
                            study.verify);
  stage.write_in(layout.hindcasts());
  for (const std::string& name : stage.models()) {
    const Shape shape = grids_for_forecast(stage, {name}).target.shape();
    const Thresholds thresholds = read_thresholds(stage, name);
    const fs::path file = layout.hindcasts() / "scores" / name / source_name(study) / "by_lead.csv";
    std::map<int, std::vector<HindcastScene>> leads;
    Job job{.name = name + "/" + source_name(study),
            .inputs = {stage.input(layout.quantile_map(name))},
            .settings = scoring_settings(stage, thresholds, choice)};
    if (fs::exists(layout.ensemble_calibration(name)))
      job.inputs.push_back(layout.ensemble_calibration(name));
    for (const HindcastScene& scene : hindcast_scenes(stage, name)) {
      leads[scene.lead_hours].push_back(scene);
      job.inputs.insert(job.inputs.end(), {scene.prediction, scene.observed});
    }
    const std::vector<std::string> notes = job.settings["notes"] = model_notes(stage, name);
    job.make = [&](Outputs& out) {
      const Calibration calibration =
          Calibration::read(layout.quantile_map(name), layout.ensemble_calibration(name), thresholds.target);
      CsvWriter table({"lead_hours", "scenes", "reference", "variant", thresholds.target.column("threshold"),
                       "metric", "value", "ci_low", "ci_high"});
      for (const auto& [lead, scenes] : leads)
        score_lead(stage, thresholds, calibration, shape, scenes, choice, table);
      out.write(file, table.text());
      if (!notes.empty())
        out.write(file.parent_path() / "notes.txt", fmt::format("{}\n", fmt::join(notes, "\n")));
    };
    stage.run(name, std::move(job));
    inform("{}: the scores by lead time are in {}", name, file);
  }
}

}  // namespace dart
