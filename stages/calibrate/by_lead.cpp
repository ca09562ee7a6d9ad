#include "common/arrays/npy.h"
#include "common/dataset/hindcast.h"
#include "common/dataset/provenance.h"
#include "common/dataset/stored_model.h"
#include "common/dataset/weather_model.h"
#include "stages/calibrate/fitting.h"

namespace dart {

void calibrate_leads(Stage& stage) {
  constexpr size_t kFewestScenes = 30;  // fewer would fit the weather of a few days
  const Study& study = stage.study();
  for (const std::string& name : stage.models()) {
    const Shape shape = grids_for_forecast(stage, {name}).target.shape();
    std::map<int, std::vector<HindcastScene>> days;
    for (const HindcastScene& scene : hindcast_scenes(stage, name)) days[scene.lead_day].push_back(scene);
    const std::string fingerprint = model_fingerprint(study, name);
    const Thresholds events = read_thresholds(stage, name);
    std::vector<Job> jobs;
    for (const auto& day : days) {
      const std::vector<HindcastScene>& scenes = day.second;
      if (scenes.size() < kFewestScenes) {
        warn("{}: day {} has {} scenes, and its calibration needs {}; take more runs", name, day.first,
             scenes.size(), kFewestScenes);
        continue;
      }
      const std::string folder = lead_calibration(name, source_name(study), day.first);
      const size_t members = count_members(stage.input(scenes.front().prediction));
      Job& job = jobs.emplace_back(
          Job{.name = folder,
              .settings = {{"model", fingerprint},
                           {"thresholds", events.values},
                           {"weather_model", scenes.front().weather_model}},
              .make = [&, folder, members](Outputs& out) {
                write_calibration(
                    stage, folder,
                    {scenes.size(), members,
                     [&](size_t scene) { return read_members(scenes[scene].prediction, members, shape); },
                     [&](size_t scene) { return read_npy(scenes[scene].observed, shape); }, out.threads()},
                    events, out);
                out.write_json(stage.layout().lead_fit(folder),
                               {{"model", fingerprint},
                                {"weather_model", scenes.front().weather_model},
                                {"members", members},
                                {"analyses", std::ranges::any_of(scenes, &HindcastScene::analyses)},
                                {"scenes", scenes.size()},
                                {"first", iso(scenes.front().time)},
                                {"last", iso(scenes.back().time)}});
                write_provenance(stage, folder, {}, out);
              }});
      for (const HindcastScene& scene : scenes)
        job.inputs.insert(job.inputs.end(), {scene.prediction, scene.observed});
    }
    stage.retire_others(jobs, name + "/" + source_name(study));
    stage.run(name, std::move(jobs));
  }
}

}  // namespace dart
