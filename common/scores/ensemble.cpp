#include "common/scores/ensemble.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/core/vectorised.h"
#include "common/scores/contingency.h"

namespace dart {
namespace {

constexpr size_t kStrip = 128;  // pixels that are sorted side by side
constexpr float kLast = 1e37F;  // sorts after any value

using Strip = std::array<float, kStrip>;

/// Batcher's odd-even merge sort, whose comparisons do not depend on the values.
DART_VECTORISED void sort_members(std::vector<Strip>& strips) {
  const size_t count = strips.size();
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t gap = run; gap > 0; gap /= 2) {
      for (size_t start = gap % run; start + gap < count; start += 2 * gap) {
        for (size_t first = start; first < std::min(start + gap, count - gap); ++first) {
          if (first / (2 * run) != (first + gap) / (2 * run)) continue;
          float* low = strips[first].data();
          float* high = strips[first + gap].data();
#pragma omp simd
          for (size_t pixel = 0; pixel < kStrip; ++pixel) {
            const float one = low[pixel];
            const float other = high[pixel];
            low[pixel] = one < other ? one : other;
            high[pixel] = one > other ? one : other;
          }
        }
      }
    }
  }
}

/// With n members in rising order, the sum of all distances between them is 2 sum_i (2i + 1 - n) x_i.
DART_VECTORISED void score_strip(const std::vector<Strip>& sorted, const Strip& present,
                                 std::span<const float> observed, float cap, float pair_weight,
                                 std::span<float> fair, std::span<float> empirical) {
  Strip errors{};
  Strip distances{};
  for (size_t member = 0; member < sorted.size(); ++member) {
    const auto rank = static_cast<float>(member);
    for (size_t pixel = 0; pixel < observed.size(); ++pixel) {
      const float value = sorted[member][pixel];
      const float error = (cap < value ? cap : value) - (cap < observed[pixel] ? cap : observed[pixel]);
      const float counted = rank < present[pixel] ? error : 0;
      errors[pixel] += std::abs(counted);
      distances[pixel] += (2 * rank + 1 - present[pixel]) * counted;
    }
  }
  for (size_t pixel = 0; pixel < observed.size(); ++pixel) {
    const float others = present[pixel] > 1 ? present[pixel] - 1 : 1;
    fair[pixel] = (errors[pixel] - pair_weight * distances[pixel] / others) / present[pixel];
  }
  for (size_t pixel = 0; pixel < empirical.size(); ++pixel)
    empirical[pixel] = (errors[pixel] - distances[pixel] / present[pixel]) / present[pixel];
}

}  // namespace

DART_VECTORISED std::vector<float> ensemble_mean(const Array& members) {
  // About the first member, so that equal members give their value exactly.
  const auto first = members.plane(0);
  std::vector<float> mean(first.size());
  for (size_t member = 1; member < members.shape[0]; ++member) {
    const auto values = members.plane(member);
    for (size_t pixel = 0; pixel < mean.size(); ++pixel) mean[pixel] += values[pixel] - first[pixel];
  }
  const auto count = static_cast<float>(members.shape[0]);
  for (size_t pixel = 0; pixel < mean.size(); ++pixel) mean[pixel] = first[pixel] + mean[pixel] / count;
  return mean;
}

DART_VECTORISED std::vector<float> ensemble_variance(const Array& members, std::span<const float> mean) {
  const auto count = static_cast<float>(members.shape[0]);
  const float scale = (count + 1) / (count * (count - 1));
  std::vector<float> variance(mean.size());
  for (size_t member = 0; member < members.shape[0]; ++member) {
    const auto values = members.plane(member);
    for (size_t pixel = 0; pixel < mean.size(); ++pixel)
      variance[pixel] += scale * (values[pixel] - mean[pixel]) * (values[pixel] - mean[pixel]);
  }
  return variance;
}

DART_VECTORISED std::vector<int> event_counts(const Array& members, double threshold, const Target& target) {
  const float sign = target.sign();
  const float limit = sign * static_cast<float>(threshold);
  std::vector<int> counts(members.plane_size());
  for (size_t member = 0; member < members.shape[0]; ++member) {
    const auto values = members.plane(member);
    for (size_t pixel = 0; pixel < values.size(); ++pixel)
      counts[pixel] += sign * values[pixel] <= limit ? 1 : 0;
  }
  return counts;
}

DART_VECTORISED Array crps_maps(const Array& members, std::span<const float> observed,
                                const std::vector<double>& tails, double pair_weight) {
  const auto weight = static_cast<float>(pair_weight);
  Array scores({kFirstTail + tails.size(), observed.size()});
  std::vector<Strip> strips(members.shape[0]);
  for (size_t first = 0; first < observed.size(); first += kStrip) {
    const size_t count = std::min(kStrip, observed.size() - first);
    Strip present{};
    for (size_t member = 0; member < strips.size(); ++member) {
      const float* values = &members.values[member * observed.size() + first];
      for (size_t pixel = 0; pixel < count; ++pixel) {
        strips[member][pixel] = std::isnan(values[pixel]) ? kLast : values[pixel];
        present[pixel] += std::isnan(values[pixel]) ? 0.0F : 1.0F;
      }
    }
    sort_members(strips);
    const auto part = [&](size_t map) { return scores.plane(map).subspan(first, count); };
    score_strip(strips, present, observed.subspan(first, count), kLast, weight, part(kFairCrps),
                part(kEmpiricalCrps));
    for (size_t tail = 0; tail < tails.size(); ++tail)
      score_strip(strips, present, observed.subspan(first, count), static_cast<float>(tails[tail]), weight,
                  part(kFirstTail + tail), {});
  }
  return scores;
}

double present_sum(std::span<const float> values) {
  const float* data = values.data();
  double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
  for (size_t index = 0; index < values.size(); ++index) sum += std::isnan(data[index]) ? 0.0F : data[index];
  return sum;
}

double present_count(std::span<const float> values) {
  int count = 0;
  for (const float value : values) count += std::isnan(value) ? 0 : 1;
  return count;
}

void SpreadAndError::add(const Array& members, std::span<const float> mean, std::span<const float> observed) {
  const std::vector<float> variances = ensemble_variance(members, mean);
  for (size_t pixel = 0; pixel < observed.size(); ++pixel) {
    const double error = mean[pixel] - observed[pixel];
    if (!std::isnan(error)) merge({variances[pixel], error * error});
  }
}

void SpreadAndError::add_scene_means(const Array& members, std::span<const float> observed) {
  const auto present = present_count(observed);
  Array offsets({members.shape[0], 1});
  std::vector<float> errors(observed.size());
  for (size_t member = 0; member < members.shape[0]; ++member) {
    std::ranges::transform(members.plane(member), observed, errors.begin(), std::minus());
    offsets.values[member] = static_cast<float>(present_sum(errors) / present);
  }
  add(offsets, ensemble_mean(offsets), std::array{0.0F});
}

void SpreadAndError::merge(const SpreadAndError& other) {
  variance += other.variance;
  squared_error += other.squared_error;
}

double SpreadAndError::ratio() const { return std::sqrt(ratio_of(variance, squared_error)); }

}  // namespace dart
