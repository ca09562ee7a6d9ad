#include <bit>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "stages/verify/family.h"

// Power along rows. A row with a missing pixel is left out.
namespace dart {
namespace {

/// Removes a row's trend, tapers it with a Hann window, and pads it with zeros to a power of two.
class RowPower {
 public:
  explicit RowPower(size_t width)
      : ramp_(Eigen::ArrayXf::LinSpaced(width, -1, 1)),
        taper_((ramp_ * (std::numbers::pi_v<float> / 2)).cos().square()),
        padded_(Eigen::ArrayXf::Zero(std::bit_ceil(width))),
        modes_(padded_.size() / 2 + 1) {
    taper_ /= taper_.matrix().norm();
    ramp_ /= ramp_.matrix().norm();
    transform_.SetFlag(Eigen::FFT<float>::HalfSpectrum);
  }

  /// From wavenumber 1. White noise has its variance at each.
  void add(std::span<const float> row, double weight, Sums power) {
    auto values = padded_.head(ramp_.size());
    values = Eigen::Map<const Eigen::ArrayXf>(row.data(), ramp_.size()) - row[0];
    values -= values.mean() + (values * ramp_).sum() * ramp_;
    values *= taper_;
    transform_.fwd(modes_.data(), padded_.data(), padded_.size());
    for (size_t mode = 1; mode < modes_.size(); ++mode) {
      power[mode - 1] +=
          weight * (modes_[mode].real() * modes_[mode].real() + modes_[mode].imag() * modes_[mode].imag());
    }
  }

 private:
  Eigen::ArrayXf ramp_;
  Eigen::ArrayXf taper_;
  Eigen::ArrayXf padded_;
  std::vector<std::complex<float>> modes_;
  Eigen::FFT<float> transform_;
};

}  // namespace

Family spectrum_family(const Scope& scope) {
  constexpr size_t kNarrowest = 4;
  const double floor = 1e-10 * scope.scales.unit * scope.scales.unit;
  const size_t width = scope.shape[1];
  const size_t modes = width < kNarrowest ? 0 : std::bit_ceil(width) / 2;
  return {"spectra", 2 * modes + 1,
          [=](const Comparison& scene, Sums sums) {
            if (modes == 0) return;
            RowPower power(width);
            for (size_t row = 0; row < scene.rows(); ++row) {
              const auto observed = scene.observed.plane(row);
              if (std::ranges::any_of(observed, [](float value) { return std::isnan(value); })) continue;
              for (size_t member = 0; member < scene.patterned(); ++member)
                power.add(scene.members.plane(member).subspan(row * width, width),
                          1 / static_cast<double>(scene.patterned()), sums);
              power.add(observed, 1, sums.subspan(modes));
              ++sums.back();
            }
          },
          [=](Totals sums, Scores& scores) {
            double squares = 0;
            for (size_t mode = 0; mode < modes; ++mode) {
              const double wavelength = static_cast<double>(2 * modes) / static_cast<double>(mode + 1);
              const double forecast = ratio_of(sums[mode], sums.back());
              const double observed = ratio_of(sums[modes + mode], sums.back());
              scores.insert(scores.end(), {{"power_forecast", forecast, kPositive, kUndefined, wavelength},
                                           {"power_observed", observed, kPositive, kUndefined, wavelength},
                                           {"power_ratio", ratio_of(forecast, observed), kPositive,
                                            kUndefined, wavelength}});
              squares += std::pow(std::log10((forecast + floor) / (observed + floor)), 2);
            }
            scores.push_back({"lsd", std::sqrt(ratio_of(squares, static_cast<double>(modes))), kPositive});
          }};
}

}  // namespace dart
