#include "stages/calibrate/fitting.h"

#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/dataset/attribution.h"
#include "common/dataset/dataset.h"
#include "common/dataset/provenance.h"

namespace dart {
namespace {

PairedHistograms empty_histograms(const Validation& validation, const Target& target) {
  constexpr Range kInfrared{200, 300};  // known, which spares a pass
  if (target.is_tbb()) return {target, kInfrared};
  return {target,
          parallel_sum(validation.scenes, validation.threads, Range(), [&](Range& range, size_t scene) {
            range.merge(range_of(validation.observed(scene).values));
          })};
}

QuantileMap fit_map(const Validation& validation, const Inflation& inflation, const Target& target,
                    const PairedHistograms& empty) {
  return QuantileMap(
      parallel_sum(validation.scenes, validation.threads, empty, [&](PairedHistograms& sum, size_t scene) {
        sum.add(inflation.apply(validation.forecast(scene), target), validation.observed(scene));
      }));
}

}  // namespace

void write_calibration(Stage& stage, const std::string& folder, const Validation& validation,
                       const Thresholds& events, Outputs& out) {
  const PairedHistograms empty = empty_histograms(validation, events.target);
  const Inflation inflation =
      validation.members > 1 ? fit_inflation(validation, events.target, empty) : Inflation();
  Calibration calibration{fit_map(validation, inflation, events.target, empty), inflation};
  out.write(stage.layout().quantile_map(folder), calibration.map.csv());
  if (validation.members == 1) return;
  calibration.rules = fit_rules(validation, calibration, events.values);
  out.write_json(stage.layout().ensemble_calibration(folder), calibration.ensemble_json());
}

void calibrate_models(Stage& stage) {
  const Layout layout = stage.layout();
  const std::vector<Time> times = read_split(stage).val;
  const Shape shape = read_sample_grids(stage).target.shape();
  const Thresholds events = read_thresholds(stage);
  Json basis = threshold_basis(stage);
  const auto observed = [&](size_t scene) { return read_npy(layout.samples().target(times[scene]), shape); };
  for (const std::string& name : stage.models()) {
    const size_t members = count_members(stage.input(layout.prediction(name, "val", times.front())));
    basis["attribution"] = attribution_to_store(stage, name);
    const Json origin = forecast_origin(stage, name, times.front());
    Job job{.name = name, .inputs = {layout.climatology()}, .settings = basis, .make = [&](Outputs& out) {
              const auto forecast = [&](size_t scene) {
                return read_members(layout.prediction(name, "val", times[scene]), members, shape);
              };
              write_calibration(stage, name, {times.size(), members, forecast, observed, out.threads()},
                                events, out);
              Json span = basis;
              span.update({{"scenes", times.size()},
                           {"first_val_time", iso(times.front())},
                           {"last_val_time", iso(times.back())}});
              out.write_json(layout.calibration_span(name), span);
              // Climatology is calibrated like the model, so that the two are compared on equal terms.
              const Array climatology = read_npy(layout.climatology(), shape);
              const Validation constant{times.size(), 1, [&](size_t) { return Array(climatology); }, observed,
                                        out.threads()};
              out.write(
                  layout.climatology_map(name),
                  fit_map(constant, {}, events.target, empty_histograms(constant, events.target)).csv());
              write_provenance(stage, name, origin, out);
            }};
    job.settings["origin"] = origin;
    if (members > 1) job.settings["thresholds"] = events.values;
    for (const Time time : times)
      job.inputs.insert(job.inputs.end(),
                        {layout.prediction(name, "val", time), layout.samples().target(time)});
    stage.run(name, std::move(job));
  }
}

}  // namespace dart
