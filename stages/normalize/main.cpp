#include <cmath>

#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/dataset/events.h"
#include "common/scores/contingency.h"
#include "stages/normalize/moments.h"
#include "stages/normalize/rarity.h"
#include "stages/normalize/split_by_time.h"

namespace dart {
namespace {

/// What is summed over the training samples.
struct TrainingSums {
  std::vector<Moments> channels;
  Moments target;
  std::vector<double> pixel_sums;
  std::vector<int> pixel_counts;

  explicit TrainingSums(const SampleGrids& grids)
      : channels(grids.channels.size()),
        pixel_sums(element_count(grids.target.shape())),
        pixel_counts(pixel_sums.size()) {}

  void add_predictors(const NpyFile& file) {
    // In pieces that stay in the cache between the copy and the sums.
    std::vector<float> piece(16384);
    const size_t pixels = pixel_sums.size();
    for (size_t channel = 0; channel < channels.size(); ++channel) {
      for (size_t first = 0; first < pixels; first += piece.size()) {
        const auto values = std::span(piece).first(std::min(piece.size(), pixels - first));
        file.read(channel * pixels + first, values);
        channels[channel].merge(Moments::of(values));
      }
    }
  }

  void add_target(std::span<const float> kelvin) {
    target.merge(Moments::of(kelvin));
    for (size_t pixel = 0; pixel < kelvin.size(); ++pixel) {
      const bool present = !std::isnan(kelvin[pixel]);
      pixel_sums[pixel] += present ? kelvin[pixel] : 0.0F;
      pixel_counts[pixel] += present ? 1 : 0;
    }
  }

  void merge(const TrainingSums& other) {
    for (size_t channel = 0; channel < channels.size(); ++channel)
      channels[channel].merge(other.channels[channel]);
    target.merge(other.target);
    for (size_t pixel = 0; pixel < pixel_sums.size(); ++pixel) {
      pixel_sums[pixel] += other.pixel_sums[pixel];
      pixel_counts[pixel] += other.pixel_counts[pixel];
    }
  }
};

void write_statistics(const Layout& layout, const SampleGrids& grids, const TrainingSums& sums,
                      Outputs& out) {
  Statistics statistics{grids.channels, {}, {}, sums.target.mean, sums.target.deviation()};
  for (size_t channel = 0; channel < grids.channels.size(); ++channel) {
    if (sums.channels[channel].count == 0) {
      throw InputError("'{}' has no value in the region in any training sample; drop it from era5.variables",
                       grids.channels[channel]);
    }
    statistics.mean.push_back(sums.channels[channel].mean);
    statistics.std.push_back(sums.channels[channel].deviation());
  }
  out.write_json(layout.stats(), statistics);

  Array climatology(grids.target.shape());
  for (size_t pixel = 0; pixel < climatology.values.size(); ++pixel) {
    const int count = sums.pixel_counts[pixel];
    climatology.values[pixel] =
        static_cast<float>(count > 0 ? sums.pixel_sums[pixel] / count : sums.target.mean);
  }
  out.write_npy(layout.climatology(), climatology);
}

void write_dataset(Stage& stage, const std::vector<Time>& times, Outputs& out) {
  const Layout layout = stage.layout();
  const SampleFolder samples = layout.samples();
  const SampleGrids grids = read_sample_grids(stage);
  const std::vector<double>& thresholds = stage.study().verify.thresholds;
  const Split split = split_by_time(times, stage.study().split);

  std::vector<Rarity> rarity;
  for (const auto& part : split.parts()) {
    const std::string& name = part.first;
    const std::vector<Time>& members = part.second;
    std::vector<std::vector<float>> percents(thresholds.size(), std::vector<float>(members.size()));
    const auto add_sample = [&](TrainingSums& sums, size_t index) {
      const Array target = read_npy(samples.target(members[index]), grids.target.shape());
      for (size_t level = 0; level < thresholds.size(); ++level) {
        percents[level][index] = static_cast<float>(100 * cold_share(target.values, thresholds[level]));
      }
      if (name != "train") return;
      sums.add_target(target.values);
      sums.add_predictors(NpyFile(samples.predictor(members[index]), grids.predictor_shape()));
    };
    const TrainingSums sums = parallel_sum(members.size(), out.threads(), TrainingSums(grids), add_sample);
    if (name == "train") write_statistics(layout, grids, sums, out);
    for (size_t level = 0; level < thresholds.size(); ++level) {
      rarity.push_back(measure_rarity(name, thresholds[level], percents[level]));
    }
    const fs::path folder = layout.split().parent_path() / name;
    for (const Time time : members) {
      for (const fs::path& file : {samples.predictor(time), samples.target(time), samples.coarse(time)}) {
        out.link(folder / file.filename(), file);
      }
    }
  }
  out.write(layout.split(), split_csv(split));
  out.write(layout.rarity(), rarity_csv(rarity));
  inform("{} train, {} val from {}, {} test from {}, {} in gaps\n{}", split.train.size(), split.val.size(),
         iso(split.val.front()), split.test.size(), iso(split.test.front()), split.gap.size(),
         rarity_tables(rarity));
}

void normalize(Stage& stage) {
  const SampleFolder samples = stage.layout().samples();
  const std::vector<Time> times = read_manifest_times(stage);
  Job job{.name = "dataset",
          .inputs = {stage.layout().manifest(), samples.grids()},
          .settings = {{"split", stage.settings("split")}, {"thresholds", stage.study().verify.thresholds}},
          .make = [&](Outputs& out) { write_dataset(stage, times, out); }};
  for (const Time time : times)
    job.inputs.insert(job.inputs.end(), {samples.predictor(time), samples.target(time)});
  stage.run("data set", std::move(job));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage(
      {.name = "normalize",
       .summary = "Splits the samples by time, and measures the training statistics and how rare "
                  "cold pixels are.",
       .example = "dart-normalize --set split.test=2023-01-01",
       .sections = {"split", "verify"}},
      argc, argv, dart::normalize);
}
