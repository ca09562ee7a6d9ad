#include "common/classical/features.h"

#include <algorithm>
#include <cmath>

namespace dart {

Array standardised(Array inputs, const ModelCard& card) {
  for (size_t channel = 0; channel < card.inputs.size(); ++channel) {
    const double deviation = card.std[channel] == 0 ? 1 : card.std[channel];
    for (float& value : inputs.plane(channel))
      value = std::isfinite(value) ? static_cast<float>((value - card.mean[channel]) / deviation) : 0;
  }
  return inputs;
}

PixelFeatures::PixelFeatures(const Array& inputs, const ModelCard& card)
    : maps_({card.inputs.size(), card.target_grid.shape()[0], card.target_grid.shape()[1]}),
      count_(count(card)) {
  const Interpolator interpolator(card.coarse_grid, card.target_grid);
  const Array coarse = standardised(inputs, card);
  for (size_t channel = 0; channel < card.inputs.size(); ++channel)
    interpolator.apply(coarse.plane(channel), maps_.plane(channel));
  const Array fine = card.standard_static_maps();
  for (size_t index = 0; const size_t place : card.static_places())
    std::ranges::copy(fine.plane(index++), maps_.plane(place).begin());
}

void PixelFeatures::read(size_t pixel, std::span<float> into) const {
  constexpr size_t kReach = 2;
  const size_t channels = maps_.shape[0];
  const size_t width = maps_.shape[2];
  const size_t plane_size = maps_.shape[1] * width;
  const size_t top = std::max(pixel / width, kReach) - kReach;
  const size_t bottom = std::min(pixel / width + kReach + 1, maps_.shape[1]);
  const size_t left = std::max(pixel % width, kReach) - kReach;
  const size_t right = std::min(pixel % width + kReach + 1, width);
  for (size_t channel = 0; channel < channels; ++channel) {
    const float* map = &maps_.values[channel * plane_size];
    const float centre = into[channel] = map[pixel];
    if (count_ == channels) continue;
    // About the centre, since an interpolated field varies far less than its size.
    float sum = 0;
    float squares = 0;
    for (size_t row = top; row < bottom; ++row) {
      for (size_t column = left; column < right; ++column) {
        const float offset = map[row * width + column] - centre;
        sum += offset;
        squares += offset * offset;
      }
    }
    const auto area = static_cast<float>((bottom - top) * (right - left));
    into[channels + channel] = centre + sum / area;
    into[2 * channels + channel] = std::sqrt(std::max(squares / area - sum * sum / (area * area), 0.0F));
  }
}

Array PixelFeatures::all() const {
  Array table({maps_.plane_size(), count_});
  for (size_t pixel = 0; pixel < table.shape[0]; ++pixel)
    read(pixel, std::span(table.values).subspan(pixel * count_, count_));
  return table;
}

}  // namespace dart
