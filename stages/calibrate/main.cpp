#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/dataset/dataset.h"
#include "stages/calibrate/ensemble_fit.h"

namespace dart {
namespace {

/// Climatology is calibrated like the model, so that the two are compared on equal terms.
struct Sums {
  PairedHistograms model;
  PairedHistograms climatology;

  void merge(const Sums& other) {
    model.merge(other.model);
    climatology.merge(other.climatology);
  }
};

void fit_calibration(Stage& stage, const std::string& name, const std::vector<Time>& times, size_t members,
                     Outputs& out) {
  const Layout layout = stage.layout();
  const Shape shape = read_sample_grids(stage).target.shape();
  const Validation validation{
      times.size(), members,
      [&](size_t scene) {
        return read_members(layout.prediction(name, "val", times[scene]), members, shape);
      },
      [&](size_t scene) { return read_npy(layout.samples().target(times[scene]), shape); }, out.threads()};
  const Inflation inflation = members > 1 ? fit_inflation(validation) : Inflation();
  const Array climatology = read_npy(layout.climatology(), shape);
  const Sums sums = parallel_sum(times.size(), out.threads(), Sums(), [&](Sums& part, size_t scene) {
    const Array observed = validation.observed(scene);
    part.model.add(inflation.apply(validation.forecast(scene)).values, observed.values);
    part.climatology.add(climatology.values, observed.values);
  });
  const Calibration calibration{QuantileMap(sums.model), inflation};
  out.write(layout.quantile_map(name), calibration.map.csv());
  out.write(layout.climatology_map(name), QuantileMap(sums.climatology).csv());
  if (members > 1)
    out.write_json(layout.ensemble_calibration(name),
                   {{"inflation", inflation},
                    {"rules", fit_rules(validation, calibration, stage.study().verify.thresholds)}});
}

void calibrate(Stage& stage) {
  const Layout layout = stage.layout();
  const std::vector<Time> times = read_split(stage).val;
  for (const std::string& name : stage.models()) {
    const size_t members = count_members(stage.input(layout.prediction(name, "val", times.front())));
    Job job{.name = name, .inputs = {layout.climatology()}, .make = [&](Outputs& out) {
              fit_calibration(stage, name, times, members, out);
            }};
    if (members > 1) job.settings["thresholds"] = stage.study().verify.thresholds;
    for (const Time time : times)
      job.inputs.insert(job.inputs.end(),
                        {layout.prediction(name, "val", time), layout.samples().target(time)});
    stage.run(name, std::move(job));
  }
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage({.name = "calibrate",
                          .summary = "Fits each model's quantile map, and an ensemble's spread and "
                                     "probabilities, on the validation split only.",
                          .example = "dart-calibrate --model dart",
                          .per_model = true},
                         argc, argv, dart::calibrate);
}
