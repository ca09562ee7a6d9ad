#include "stages/normalize/training_statistics.h"

#include <cmath>

#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "stages/normalize/moments.h"

namespace dart {
namespace {

struct Sums {
  std::vector<Moments> channels;
  Moments target;
  std::vector<double> pixel_sums;
  std::vector<int> pixel_counts;

  explicit Sums(const SampleGrids& grids)
      : channels(grids.channels.size()),
        pixel_sums(element_count(grids.target.shape())),
        pixel_counts(pixel_sums.size()) {}

  /// Interpolating gives the values of the predictor file, faster than they can be read.
  void add_predictors(const Array& coarse, const Interpolator& interpolator) {
    std::vector<float> map(pixel_sums.size());
    for (size_t channel = 0; channel < channels.size(); ++channel) {
      interpolator.apply(coarse.plane(channel), map);
      channels[channel].merge(Moments::of(map));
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

  void merge(const Sums& other) {
    for (size_t channel = 0; channel < channels.size(); ++channel)
      channels[channel].merge(other.channels[channel]);
    target.merge(other.target);
    for (size_t pixel = 0; pixel < pixel_sums.size(); ++pixel) {
      pixel_sums[pixel] += other.pixel_sums[pixel];
      pixel_counts[pixel] += other.pixel_counts[pixel];
    }
  }
};

}  // namespace

void write_statistics(const Layout& layout, const SampleGrids& grids, const std::vector<Time>& train,
                      Outputs& out) {
  const Interpolator interpolator(grids.coarse, grids.target);
  const Sums sums = parallel_sum(train.size(), out.threads(), Sums(grids), [&](Sums& part, size_t index) {
    part.add_target(read_npy(layout.samples().target(train[index]), grids.target.shape()).values);
    part.add_predictors(read_npy(layout.samples().coarse(train[index]), grids.coarse_shape()), interpolator);
  });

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

}  // namespace dart
