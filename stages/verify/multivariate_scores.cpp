#include <Eigen/Core>

#include "common/core/random.h"
#include "stages/verify/family.h"

// An ensemble's scores of several pixels or times together, which noise at single pixels cannot fool.
namespace dart {
namespace {

/// With one sum of scores and one count of them.
Family mean_family(const char* name, Interval range, std::function<void(const Comparison&, Sums)> add) {
  return {name, 2, std::move(add),
          [=](Totals sums, Scores& scores) { scores.push_back({name, ratio_of(sums[0], sums[1]), range}); }};
}

constexpr size_t kPatchSide = 16;

/// Each member's errors at the patch's pixels that have a value: (pixels, members).
Eigen::MatrixXf patch_errors(const Comparison& scene, size_t top, size_t left) {
  std::vector<size_t> pixels;
  for (size_t row = top; row < std::min(top + kPatchSide, scene.rows()); ++row) {
    for (size_t column = left; column < std::min(left + kPatchSide, scene.columns()); ++column) {
      if (!std::isnan(scene.observed.values[row * scene.columns() + column]))
        pixels.push_back(row * scene.columns() + column);
    }
  }
  Eigen::MatrixXf errors(pixels.size(), scene.patterned());
  for (size_t member = 0; member < scene.patterned(); ++member) {
    const auto values = scene.members.plane(member);
    for (size_t index = 0; index < pixels.size(); ++index)
      errors(index, member) = values[pixels[index]] - scene.observed.values[pixels[index]];
  }
  return errors;
}

void add_energy(const Comparison& scene, Sums sums) {
  const auto count = static_cast<double>(scene.patterned());
  for (size_t top = 0; top < scene.rows(); top += kPatchSide) {
    for (size_t left = 0; left < scene.columns(); left += kPatchSide) {
      const Eigen::MatrixXf errors = patch_errors(scene, top, left);
      double score = 0;
      for (Eigen::Index one = 0; one < errors.cols(); ++one) {
        score += errors.col(one).norm() / count;
        for (Eigen::Index other = 0; other < one; ++other)
          score -= scene.pair_weight * (errors.col(one) - errors.col(other)).norm() / (count * (count - 1));
      }
      // Distances are root mean squares, and a patch counts by its pixels.
      sums[0] += score * std::sqrt(errors.rows());
      sums[1] += static_cast<double>(errors.rows());
    }
  }
}

void add_variogram(const Comparison& scene, const std::vector<size_t>& pixels, Sums sums) {
  constexpr size_t kPairs = 5000;
  const std::span<const float> observed = scene.observed.values;
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t pair = 0; pair < kPairs; ++pair) {
    const size_t one = pixels[hash_of(scene.scene, pair, 0) % pixels.size()];
    const size_t other = pixels[hash_of(scene.scene, pair, 1) % pixels.size()];
    if (one != other && !std::isunordered(observed[one], observed[other])) pairs.emplace_back(one, other);
  }
  const auto roots = [&](std::span<const float> map) -> Eigen::ArrayXf {
    Eigen::ArrayXf differences(pairs.size());
    for (size_t pair = 0; pair < pairs.size(); ++pair)
      differences[pair] = map[pairs[pair].first] - map[pairs[pair].second];
    return differences.abs().sqrt();
  };
  Eigen::ArrayXf gap = roots(observed);
  for (size_t member = 0; member < scene.size(); ++member)
    gap -= roots(scene.members.plane(member)) / static_cast<float>(scene.size());
  sums[0] += gap.cast<double>().square().sum();
  sums[1] += static_cast<double>(pairs.size());
}

constexpr Eigen::Index kPathPixels = 128;

using Pixels = Eigen::Array<float, kPathPixels, 1>;
using Path = std::vector<Pixels>;

/// The same pixels in every scene, of the truth and then of each member: (1 + M, pixels).
Array probe_pixels(const Comparison& scene, const std::vector<size_t>& pixels, const Scales& scales) {
  Array probe({1 + scene.patterned(), kPathPixels});
  for (size_t row = 0; row < probe.shape[0]; ++row) {
    const std::span<const float> map = row == 0 ? scene.observed.values : scene.members.plane(row - 1);
    for (size_t pixel = 0; pixel < kPathPixels; ++pixel)
      probe.plane(row)[pixel] =
          (map[pixels[hash_of(pixel) % pixels.size()]] - scales.mean) / scales.deviation;
  }
  return probe;
}

/// Solves the kernel's Goursat problem with each cell split in four. Time runs from 0 to 1 as a second
/// coordinate.
Pixels signature_kernel(const Path& one, const Path& other) {
  const size_t points = one.size();
  Path gram;
  for (size_t i = 0; i < points; ++i) {
    for (size_t j = 0; j < points; ++j) {
      const float apart = (static_cast<float>(i) - static_cast<float>(j)) / static_cast<float>(points - 1);
      gram.emplace_back((((one[i] - other[j]).square() + apart * apart) / -2).exp());
    }
  }
  Path line(2 * points - 1, Pixels::Ones());
  for (size_t i = 0; i + 1 < line.size(); ++i) {
    Pixels corner = Pixels::Ones();
    for (size_t j = 0; j + 1 < line.size(); ++j) {
      const size_t cell = i / 2 * points + j / 2;
      const Pixels a = (gram[cell + points + 1] + gram[cell] - gram[cell + points] - gram[cell + 1]) / 4;
      const Pixels next =
          (line[j] + line[j + 1]) * (1 + a / 2 + a.square() / 12) - corner * (1 - a.square() / 12);
      corner = std::exchange(line[j + 1], next);
    }
  }
  return line.back();
}

void add_signature(std::span<const Array> probes, Sums sums) {
  std::vector<Path> paths(probes.front().shape[0], {Pixels::Zero()});
  for (const Array& probe : probes) {
    for (size_t row = 0; row < paths.size(); ++row)
      paths[row].emplace_back(Eigen::Map<const Pixels>(probe.plane(row).data()));
  }
  const auto count = static_cast<float>(paths.size() - 1);
  Pixels score = Pixels::Zero();
  for (size_t one = 1; one < paths.size(); ++one) {
    score -= 2 / count * signature_kernel(paths[one], paths[0]);
    for (size_t other = 1; other < one; ++other)
      score += 2 / (count * (count - 1)) * signature_kernel(paths[one], paths[other]);
  }
  for (size_t pixel = 0; pixel < kPathPixels; ++pixel) {
    if (std::ranges::any_of(probes, [&](const Array& probe) { return std::isnan(probe.values[pixel]); }))
      continue;
    sums[0] += score[pixel];
    ++sums[1];
  }
}

}  // namespace

Family energy_family(const Scope& /*scope*/) { return mean_family("energy", kPositive, add_energy); }

Family variogram_family(const Scope& scope) {
  return mean_family("variogram", kPositive,
                     [pixels = scope.observed.candidates(element_count(scope.shape))](
                         const Comparison& scene, Sums sums) { add_variogram(scene, pixels, sums); });
}

Family signature_family(const Scope& scope) {
  Family family = mean_family("signature", kAnyValue, [](const Comparison&, Sums) {});
  family.probe = [pixels = scope.observed.candidates(element_count(scope.shape)), scales = scope.scales](
                     const Comparison& scene) { return probe_pixels(scene, pixels, scales); };
  family.add_path = add_signature;
  return family;
}

}  // namespace dart
