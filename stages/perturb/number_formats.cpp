#include "stages/perturb/number_formats.h"

#include <Eigen/Core>
#include <algorithm>
#include <complex>
#include <numbers>

#include "common/arrays/noise.h"

namespace dart {
namespace {

template <class Stored, class Wide>
NumberFormat ieee_format() {
  return {sizeof(Stored), static_cast<double>(std::numeric_limits<Stored>::epsilon()),
          [](std::span<char> numbers, std::span<const float> noise, double sigma) {
            const auto most = static_cast<Wide>(std::numeric_limits<Stored>::max());
            // A piece of a file is copied to fresh memory, so it is aligned.
            const std::span values(reinterpret_cast<Stored*>(numbers.data()), noise.size());
            std::ranges::transform(values, noise, values.begin(), [=](Stored stored, float draw) {
              const auto value = static_cast<Wide>(stored);
              return std::abs(value) <= most
                         ? static_cast<Stored>(std::clamp(perturbed(value, sigma, draw), -most, most))
                         : stored;
            });
          }};
}

/// The real and imaginary parts of the noise have a variance of a half each.
void perturb_complex(std::span<char> numbers, std::span<const float> noise, double sigma) {
  const auto scale = static_cast<float>(sigma / std::numbers::sqrt2);
  const std::span values(reinterpret_cast<std::complex<float>*>(numbers.data()), noise.size() / 2);
  for (size_t index = 0; index < values.size() && sigma > 0; ++index)
    values[index] *= std::complex(1 + scale * noise[2 * index], scale * noise[2 * index + 1]);
}

/// Eight bits: a sign, and `finite` magnitudes in rising order. Where there is no negative zero, its code
/// means NaN.
NumberFormat byte_format(int mantissa_bits, int bias, size_t finite, bool has_negative_zero) {
  std::vector<float> magnitudes(finite);
  for (int code = 0; code < std::ssize(magnitudes); ++code) {
    const int exponent = code >> mantissa_bits;
    const int leading = exponent > 0 ? 1 << mantissa_bits : 0;
    magnitudes[code] = std::ldexp(static_cast<float>(leading + code % (1 << mantissa_bits)),
                                  std::max(exponent, 1) - bias - mantissa_bits);
  }
  return {1, std::ldexp(1, -mantissa_bits),
          [=](std::span<char> numbers, std::span<const float> noise, double sigma) {
            constexpr unsigned kSign = 0x80;
            std::ranges::transform(numbers, noise, numbers.begin(), [&](char stored, float draw) {
              const unsigned bits = static_cast<unsigned char>(stored);
              if (bits % kSign == 0 || bits % kSign >= finite) return stored;
              const float value = perturbed(magnitudes[bits % kSign], sigma, draw);
              const auto above =
                  std::lower_bound(magnitudes.begin() + 1, magnitudes.end() - 1, std::abs(value));
              const unsigned code = above - magnitudes.begin() -
                                    (*above - std::abs(value) > std::abs(value) - *(above - 1) ? 1 : 0);
              const unsigned sign = (bits & kSign) ^ (value < 0 ? kSign : 0);
              return static_cast<char>(code == 0 && !has_negative_zero ? 0 : sign | code);
            });
          }};
}

}  // namespace

std::optional<NumberFormat> number_format(const std::string& dtype) {
  if (dtype == "F64") return ieee_format<double, double>();
  if (dtype == "F32") return ieee_format<float, float>();
  if (dtype == "F16") return ieee_format<Eigen::half, float>();
  if (dtype == "BF16") return ieee_format<Eigen::bfloat16, float>();
  if (dtype == "C64")
    return NumberFormat{sizeof(float), std::numeric_limits<float>::epsilon(), perturb_complex};
  if (dtype == "F8_E4M3") return byte_format(3, 7, 127, true);
  if (dtype == "F8_E5M2") return byte_format(2, 15, 124, true);
  if (dtype == "F8_E4M3FNUZ") return byte_format(3, 8, 128, false);
  if (dtype == "F8_E5M2FNUZ") return byte_format(2, 16, 128, false);
  return std::nullopt;
}

}  // namespace dart
