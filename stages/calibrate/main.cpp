#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/dataset/dataset.h"
#include "common/scores/quantile_map.h"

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

void fit_maps(Stage& stage, const std::string& name, const std::vector<Time>& times, Outputs& out) {
  const Layout layout = stage.layout();
  const Shape shape = read_sample_grids(stage).target.shape();
  const Array climatology = read_npy(layout.climatology(), shape);
  const Sums sums = parallel_sum(times.size(), out.threads(), Sums(), [&](Sums& part, size_t index) {
    const Array observed = read_npy(layout.samples().target(times[index]), shape);
    part.model.add(read_npy(layout.prediction(name, "val", times[index]), shape).values, observed.values);
    part.climatology.add(climatology.values, observed.values);
  });
  out.write(layout.quantile_map(name), QuantileMap(sums.model).csv());
  out.write(layout.climatology_map(name), QuantileMap(sums.climatology).csv());
}

void calibrate(Stage& stage) {
  const Layout layout = stage.layout();
  const std::vector<Time> times = read_split(stage).val;
  for (const std::string& name : stage.models()) {
    Job job{.name = name, .inputs = {layout.climatology()}, .make = [&](Outputs& out) {
              fit_maps(stage, name, times, out);
            }};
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
                          .summary = "Fits each model's quantile map, on the validation split only.",
                          .example = "dart-calibrate --model dart",
                          .per_model = true},
                         argc, argv, dart::calibrate);
}
