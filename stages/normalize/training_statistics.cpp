#include "stages/normalize/training_statistics.h"

#include <cmath>

#include "common/arrays/npy.h"
#include "common/arrays/range.h"
#include "common/core/parallel.h"
#include "stages/normalize/moments.h"

namespace dart {
namespace {

struct Sums {
  std::vector<Moments> channels;
  Moments target;
  Range range;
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

  void add_target(std::span<const float> values) {
    target.merge(Moments::of(values));
    range.merge(range_of(values));
    for (size_t pixel = 0; pixel < values.size(); ++pixel) {
      const bool present = !std::isnan(values[pixel]);
      pixel_sums[pixel] += present ? values[pixel] : 0.0F;
      pixel_counts[pixel] += present ? 1 : 0;
    }
  }

  void merge(const Sums& other) {
    for (size_t channel = 0; channel < channels.size(); ++channel)
      channels[channel].merge(other.channels[channel]);
    target.merge(other.target);
    range.merge(other.range);
    for (size_t pixel = 0; pixel < pixel_sums.size(); ++pixel) {
      pixel_sums[pixel] += other.pixel_sums[pixel];
      pixel_counts[pixel] += other.pixel_counts[pixel];
    }
  }
};

using MeasureTargets = std::function<Moments(const std::function<Array(Array)>& of)>;

/// Settles what the quantity leaves open. All of it is measured from the calm end, so that it holds in any
/// units and for the quantity's mirror image.
Target settled(Target target, const Sums& sums, const MeasureTargets& measure) {
  constexpr double kLeastTiedShare = 0.1;
  constexpr double kScaleOfMean = 0.125;  // about 1 mm for daily rain
  if (target.transform == "none") return target;
  const float calmest = target.above ? sums.range.least : sums.range.most;
  // The distances from `from` of the values that are not at it.
  const auto away_from = [&](double from) {
    return measure([=](Array values) {
      for (float& value : values.values)
        value = value == from ? kMissing : static_cast<float>(std::abs(value - from));
      return values;
    });
  };
  if (target.transform == "auto") {
    // A pile of values at the calm end is a bound, as no rain is.
    const bool intermittent = away_from(calmest).count <= (1 - kLeastTiedShare) * sums.target.count;
    target.transform = intermittent ? "log" : "none";
    if (!intermittent) return target;
    (target.above ? target.least : target.most) = calmest;
  }
  const Moments away = away_from(target.origin());
  if (away.count == 0) return target;
  target.scale = kScaleOfMean * away.mean;
  target.reach =
      2 * std::max(std::abs(sums.range.least - target.origin()), std::abs(sums.range.most - target.origin()));
  return target;
}

}  // namespace

void write_statistics(const Layout& layout, const SampleGrids& grids, const std::vector<Time>& train,
                      bool has_mask, Outputs& out) {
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
    if (sums.channels[channel].count < static_cast<double>(train.size() * sums.pixel_sums.size()) &&
        !std::ranges::contains(grids.static_channels, grids.channels[channel]))
      statistics.with_gaps.push_back(grids.channels[channel]);
  }
  const MeasureTargets measure = [&](const std::function<Array(Array)>& of) {
    return parallel_sum(train.size(), out.threads(), Moments(), [&](Moments& part, size_t index) {
      part.merge(
          Moments::of(of(read_npy(layout.samples().target(train[index]), grids.target.shape())).values));
    });
  };
  const Target& target = statistics.quantity = settled(grids.quantity, sums, measure);
  const Moments transformed =
      target.transform == "none"
          ? Moments{sums.target.count, target.oriented(sums.target.mean), sums.target.squared_deviations}
          : measure([&](Array values) { return target.transformed(std::move(values)); });
  statistics.transformed_mean = transformed.mean;
  statistics.transformed_std = transformed.deviation();
  out.write_json(layout.stats(), statistics);

  Array climatology(grids.target.shape());
  for (size_t pixel = 0; pixel < climatology.values.size(); ++pixel) {
    const int count = sums.pixel_counts[pixel];
    if (count > 0 || !has_mask)
      climatology.values[pixel] =
          static_cast<float>(count > 0 ? sums.pixel_sums[pixel] / count : sums.target.mean);
  }
  out.write_npy(layout.climatology(), climatology);
}

}  // namespace dart
