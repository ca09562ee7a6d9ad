#include "stages/calibrate/fitting.h"

#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/dataset/dataset.h"

namespace dart {
namespace {

QuantileMap fit_map(const Validation& validation, const Inflation& inflation) {
  return QuantileMap(parallel_sum(
      validation.scenes, validation.threads, PairedHistograms(), [&](PairedHistograms& sum, size_t scene) {
        sum.add(inflation.apply(validation.forecast(scene)).values, validation.observed(scene).values);
      }));
}

}  // namespace

void write_calibration(Stage& stage, const std::string& folder, const Validation& validation, Outputs& out) {
  const Inflation inflation = validation.members > 1 ? fit_inflation(validation) : Inflation();
  const Calibration calibration{fit_map(validation, inflation), inflation};
  out.write(stage.layout().quantile_map(folder), calibration.map.csv());
  if (validation.members > 1)
    out.write_json(stage.layout().ensemble_calibration(folder),
                   {{"inflation", inflation},
                    {"rules", fit_rules(validation, calibration, stage.study().verify.thresholds)}});
}

void calibrate_models(Stage& stage) {
  const Layout layout = stage.layout();
  const std::vector<Time> times = read_split(stage).val;
  const Shape shape = read_sample_grids(stage).target.shape();
  const auto observed = [&](size_t scene) { return read_npy(layout.samples().target(times[scene]), shape); };
  for (const std::string& name : stage.models()) {
    const size_t members = count_members(stage.input(layout.prediction(name, "val", times.front())));
    Job job{.name = name, .inputs = {layout.climatology()}, .make = [&](Outputs& out) {
              const auto forecast = [&](size_t scene) {
                return read_members(layout.prediction(name, "val", times[scene]), members, shape);
              };
              write_calibration(stage, name, {times.size(), members, forecast, observed, out.threads()}, out);
              out.write_json(layout.calibration_span(name), {{"scenes", times.size()},
                                                             {"first_val_time", iso(times.front())},
                                                             {"last_val_time", iso(times.back())}});
              // Climatology is calibrated like the model, so that the two are compared on equal terms.
              const Array climatology = read_npy(layout.climatology(), shape);
              out.write(layout.climatology_map(name),
                        fit_map({times.size(), 1, [&](size_t) { return Array(climatology); }, observed,
                                 out.threads()},
                                {})
                            .csv());
            }};
    if (members > 1) job.settings["thresholds"] = stage.study().verify.thresholds;
    for (const Time time : times)
      job.inputs.insert(job.inputs.end(),
                        {layout.prediction(name, "val", time), layout.samples().target(time)});
    stage.run(name, std::move(job));
  }
}

}  // namespace dart
