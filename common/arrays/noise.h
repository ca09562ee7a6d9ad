#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// Gaussian noise by hash: any part of a stream can be drawn alone, in any order and on any thread.
namespace dart {

/// Draws `first` onwards of a stream.
void draw_normal(uint64_t stream, size_t first, std::span<float> into);

/// Decides all that is random about one member. `draw` counts its refreshes.
uint64_t member_stream(int seed, size_t member, int64_t draw);

/// The stream of the noise on one tensor's values, in the order that safetensors stores them.
uint64_t tensor_stream(uint64_t member_stream, std::string_view tensor);

/// w (1 + sigma x noise), the one formula of stochastically perturbed weights.
template <class Number>
Number perturbed(Number weight, double sigma, float noise) {
  return weight * (1 + static_cast<Number>(sigma) * noise);
}

}  // namespace dart
