#include <ranges>

#include "common/arrays/npy.h"
#include "common/core/csv.h"
#include "common/core/parallel.h"
#include "common/dataset/events.h"
#include "common/dataset/thresholds.h"
#include "common/scores/contingency.h"
#include "common/scores/percentiles.h"
#include "stages/normalize/rarity.h"
#include "stages/normalize/split_by_time.h"
#include "stages/normalize/training_statistics.h"

namespace dart {
namespace {

void write_split(Stage& stage, const SampleGrids& grids, const Split& split, const Thresholds& events,
                 Outputs& out) {
  const Layout layout = stage.layout();
  const SampleFolder samples = layout.samples();
  const std::vector<double>& thresholds = events.values;
  std::vector<Rarity> rarity;
  CsvWriter cover({"timestamp", "split", events.target.column("threshold"), "percent"});
  for (const auto& part : split.parts()) {
    const std::vector<Time>& members = part.second;
    std::vector<std::vector<float>> percents(thresholds.size(), std::vector<float>(members.size()));
    parallel_for(members.size(), out.threads(), [&](size_t index) {
      const Array target = read_npy(samples.target(members[index]), grids.target.shape());
      for (size_t level = 0; level < thresholds.size(); ++level) {
        percents[level][index] =
            static_cast<float>(100 * event_share(target.values, thresholds[level], events.target));
      }
    });
    for (size_t level = 0; level < thresholds.size(); ++level) {
      rarity.push_back(measure_rarity(part.first, thresholds[level], percents[level]));
      for (size_t index = 0; index < members.size(); ++index)
        cover.add({iso(members[index]), part.first, csv_number(thresholds[level]),
                   fmt::to_string(percents[level][index])});
    }
    const fs::path folder = layout.split().parent_path() / part.first;
    for (const Time time : members) {
      for (const fs::path& file : {samples.predictor(time), samples.target(time), samples.coarse(time)}) {
        out.link(folder / file.filename(), file);
      }
    }
  }
  out.write(layout.split(), split_csv(split));
  out.write(layout.cover(), cover.text());
  out.write(layout.rarity(), rarity_csv(rarity, events.target));
  inform("{} train, {} val from {}, {} test from {}, {} in gaps\n{}", split.train.size(), split.val.size(),
         iso(split.val.front()), split.test.size(), iso(split.test.front()), split.gap.size(),
         rarity_tables(rarity, events.target));
}

Percentiles percentiles_in(Stage& stage, const SampleGrids& grids, const std::vector<Time>& times) {
  return [&, samples = stage.layout().samples()](const std::vector<double>& percents) {
    const auto read = [&](size_t scene) {
      return read_npy(samples.target(times[scene]), grids.target.shape());
    };
    return percentiles_of(times.size(), read, percents, stage.threads());
  };
}

/// Jobs of their own, so that their records show that they read training samples only. False if any is not
/// made.
bool measure_training(Stage& stage, const SampleGrids& grids, const std::vector<Time>& train) {
  const Layout layout = stage.layout();
  const SampleFolder samples = layout.samples();
  const std::vector<double> percents = wanted_percents(stage.study().verify, grids.quantity);
  Job statistics{.name = "statistics", .inputs = {samples.grids()}, .make = [&](Outputs& out) {
                   write_statistics(layout, grids, train, stage.study().observes(), out);
                 }};
  Job percentiles{.name = "percentiles", .settings = {{"percents", percents}}, .make = [&](Outputs& out) {
                    Json found;
                    for (const auto& [percent, value] :
                         std::views::zip(percents, percentiles_in(stage, grids, train)(percents)))
                      found[fmt::format("p{}", percent)] = value;
                    out.write_json(layout.percentiles(), {{"percentiles", found}});
                  }};
  for (const Time time : train) {
    statistics.inputs.insert(statistics.inputs.end(), {samples.coarse(time), samples.target(time)});
    percentiles.inputs.push_back(samples.target(time));
  }
  stage.run("statistics", std::move(statistics));
  if (!percents.empty()) {
    stage.run("percentiles", std::move(percentiles));
  } else if (!stage.arguments().dry_run && fs::exists(layout.percentiles())) {
    stage.ledger().retire(percentiles.name);
  }
  return stage.status() == 0;
}

void normalize(Stage& stage) {
  const Layout layout = stage.layout();
  const SampleFolder samples = layout.samples();
  const std::vector<Time> times = read_manifest_times(stage);
  const SampleGrids grids = read_sample_grids(stage);
  const Split split = split_by_time(times, stage.study().split);
  check_levels(stage.study(), grids.quantity);
  if (!measure_training(stage, grids, split.train)) return;

  // A replay makes this job alone, and so lacks the files of the others.
  const Thresholds events = Stage::is_replay() ? resolve_thresholds(stage.study().verify, grids.quantity,
                                                                    percentiles_in(stage, grids, split.train))
                                               : read_thresholds(stage);
  Job parts{.name = "split",
            .inputs = {layout.manifest(), samples.grids()},
            .settings = {{"split", stage.settings("split")}, {"thresholds", events.values}},
            .make = [&](Outputs& out) { write_split(stage, grids, split, events, out); }};
  for (const Time time : times) parts.inputs.push_back(samples.target(time));
  stage.run("split", std::move(parts));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage(
      {.name = "normalize",
       .summary = "Splits the samples by time, and measures the training statistics and how rare "
                  "events are.",
       .example = "dart-normalize --set split.test=2023-01-01",
       .sections = {"split", "verify"},
       .algorithm_version = 2},
      argc, argv, dart::normalize);
}
