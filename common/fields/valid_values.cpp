#include "common/fields/valid_values.h"

#include <algorithm>

#include "common/core/error.h"

namespace dart {

void drop_fill_values(std::span<float> values) {
  for (float& value : values)
    value = value == -9999 || value == -9999.9F || std::abs(value) > 9e19F ? kMissing : value;
}

void keep_valid(std::span<float> values, const Target& quantity, const FieldSource& source) {
  const auto least = static_cast<float>(quantity.least);
  const auto most = static_cast<float>(quantity.most);
  size_t sound = 0;
  size_t unsound = 0;
  for (float& value : values) {
    if (value >= least && value <= most) {
      ++sound;
      continue;
    }
    // hisd2netcdf writes -1e10 for no radiance, and MRMS -3 for no coverage.
    constexpr std::array kFlags{0.F, -1.F, -2.F, -3.F, -9.F, -99.F, 255.F, 9999.F, 32767.F, 65535.F};
    unsound += value > -200 && !std::ranges::contains(kFlags, value) ? 1 : 0;
    value = kMissing;
  }
  if (unsound > sound) {
    throw InputError(
        "{}: most of '{}' lies outside {:g} to {}, so it is not in {}; convert it, or correct its units",
        source.origin, source.variable, quantity.least, quantity.amount(quantity.most),
        quantity.units == "K" ? "kelvin" : quantity.units);
  }
}

}  // namespace dart
