#include <memory>

#include "common/core/vectorised.h"
#include "common/scores/ensemble.h"
#include "stages/verify/family.h"

// Scores of windows that lie wholly inside the grid.
namespace dart {
namespace {

/// The events above and left of each corner: (H + 1, W + 1). A missing pixel is an event on neither side.
DART_VECTORISED std::vector<int> summed_events(std::span<const float> map, const Comparison& scene,
                                               float limit) {
  const size_t width = scene.columns();
  std::vector<int> table((scene.rows() + 1) * (width + 1));
  std::vector<int> above(width);
  for (size_t row = 0; row < scene.rows(); ++row) {
    const float* values = &map[row * width];
    const float* observed = &scene.observed.values[row * width];
    for (size_t column = 0; column < width; ++column)
      above[column] += (values[column] <= limit ? 1 : 0) & (std::isnan(observed[column]) ? 0 : 1);
    std::partial_sum(above.begin(), above.end(), &table[(row + 1) * (width + 1) + 1]);
  }
  return table;
}

/// Adds the sums over windows of (f - o)^2 and of f^2 + o^2, in counts.
DART_VECTORISED void add_windows(const std::vector<int>& forecast, const std::vector<int>& observed,
                                 size_t stride, size_t side, Sums sums) {
  int64_t products = 0;
  int64_t squares = 0;
  const size_t down = side * stride;
  for (size_t top = 0; top + down < observed.size() && side < stride; top += stride) {
    for (size_t at = top; at < top + stride - side; ++at) {
      const int64_t f = forecast[at + down + side] - forecast[at + down] - forecast[at + side] + forecast[at];
      const int64_t o = observed[at + down + side] - observed[at + down] - observed[at + side] + observed[at];
      products += f * o;
      squares += f * f + o * o;
    }
    sums[0] += static_cast<double>(squares - 2 * std::exchange(products, 0));
    sums[1] += static_cast<double>(std::exchange(squares, 0));
  }
}

constexpr size_t kSsimSide = 11;
constexpr double kSsimSigma = 1.5;

/// Gaussian means of (H, W), along both axes: (H - 10, W), whose last ten columns are missing. So is any
/// window with a missing pixel.
DART_VECTORISED std::vector<float> local_means(const std::vector<float>& map, size_t width) {
  std::array<float, kSsimSide> taps{};
  for (size_t tap = 0; tap < kSsimSide; ++tap)
    taps[tap] = static_cast<float>(
        std::exp(-std::pow((static_cast<double>(tap) - (kSsimSide - 1) / 2.0) / kSsimSigma, 2) / 2));
  const float total = std::reduce(taps.begin(), taps.end());
  for (float& tap : taps) tap /= total;
  std::vector<float> means(map.size() - (kSsimSide - 1) * width, kMissing);
  std::vector<float> line(width);
  const auto smooth = [&](const float* from, size_t step, float* to, size_t count) {
#pragma omp simd
    for (size_t at = 0; at < count; ++at) {
      float sum = 0;
#pragma GCC unroll 11
      for (size_t tap = 0; tap < kSsimSide; ++tap) sum += taps[tap] * from[at + tap * step];
      to[at] = sum;
    }
  };
  for (size_t first = 0; first < means.size(); first += width) {
    smooth(&map[first], width, line.data(), width);
    smooth(line.data(), 1, &means[first], width - kSsimSide + 1);
  }
  return means;
}

DART_VECTORISED void add_ssim(const Comparison& scene, double range, float origin, float unit, Sums sums) {
  if (std::min(scene.rows(), scene.columns()) < kSsimSide) return;
  // In units, since the index is a ratio of fourth powers, which floats may not hold.
  const float per_unit = 1 / unit;
  constexpr float kSample = kSsimSide * kSsimSide / (kSsimSide * kSsimSide - 1.0F);
  const auto mean_floor = static_cast<float>(std::pow(0.01 * range * per_unit, 2));
  const auto variance_floor = static_cast<float>(std::pow(0.03 * range * per_unit, 2));
  const std::span<const float> forecast = scene.mean();
  std::vector<float> map(forecast.size());
  const auto means_of = [&](auto term) {
    for (size_t pixel = 0; pixel < map.size(); ++pixel)
      map[pixel] =
          term((forecast[pixel] - origin) * per_unit, (scene.observed.values[pixel] - origin) * per_unit);
    return local_means(map, scene.columns());
  };
  const std::vector<float> f = means_of([](float one, float) { return one; });
  const std::vector<float> o = means_of([](float, float other) { return other; });
  const std::vector<float> squares =
      means_of([](float one, float other) { return one * one + other * other; });
  std::vector<float> index = means_of([](float one, float other) { return one * other; });
  int present = 0;
  for (size_t at = 0; at < index.size(); ++at) {
    const float whole_f = f[at] + origin * per_unit;
    const float whole_o = o[at] + origin * per_unit;
    index[at] = (2 * whole_f * whole_o + mean_floor) *
                (2 * kSample * (index[at] - f[at] * o[at]) + variance_floor) /
                ((whole_f * whole_f + whole_o * whole_o + mean_floor) *
                 (kSample * (squares[at] - f[at] * f[at] - o[at] * o[at]) + variance_floor));
    present += std::isnan(index[at]) ? 0 : 1;
  }
  sums[0] += present_sum(index);
  sums[1] += present;
}

}  // namespace

Family fss_family(const Scope& scope) {
  const std::vector<double> thresholds = scope.thresholds;
  const std::vector<double> scales = scope.settings.scales;
  const auto names = std::make_shared<std::vector<std::string>>();
  for (const double scale : scales) names->push_back(fmt::format("fss_{}", scale));
  return {
      "fss", 2 * thresholds.size() * scales.size(),
      [=](const Comparison& scene, Sums sums) {
        for (const double threshold : thresholds) {
          const auto limit = static_cast<float>(threshold);
          const std::vector<int> observed = summed_events(scene.observed.values, scene, limit);
          for (size_t member = 0; member < scene.patterned(); ++member) {
            const std::vector<int> forecast = summed_events(scene.members.plane(member), scene, limit);
            for (size_t scale = 0; scale < scales.size(); ++scale)
              add_windows(forecast, observed, scene.columns() + 1, static_cast<size_t>(scales[scale]),
                          sums.subspan(2 * scale));
          }
          sums = sums.subspan(2 * scales.size());
        }
      },
      [=](Totals sums, Scores& scores) {
        for (size_t pair = 0; 2 * pair < sums.size(); ++pair) {
          scores.push_back({(*names)[pair % scales.size()], 1 - ratio_of(sums[2 * pair], sums[2 * pair + 1]),
                            kShare, thresholds[pair / scales.size()]});
        }
      }};
}

Family ssim_family(const Scope& scope) {
  return {
      "ssim", 2,
      [range = scope.observed.width(), origin = scope.scales.origin, unit = scope.scales.unit](
          const Comparison& scene, Sums sums) {
        if (range > 0) add_ssim(scene, range, origin, unit, sums);
      },
      [](Totals sums, Scores& scores) { scores.push_back({"ssim", ratio_of(sums[0], sums[1]), kSigned}); }};
}

}  // namespace dart
