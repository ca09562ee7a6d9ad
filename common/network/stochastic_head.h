#pragma once

#include <span>

#include "common/arrays/target.h"
#include "common/network/layers.h"
#include "common/network/texture.h"

namespace dart {

/// Turns a probabilistic DART's two outputs, a centre and the logarithm of a spread, into a member on the
/// target grid. It adds Gaussian texture of a learnt spectrum, and bends the sum by a learnt curve, since
/// cloud and rain are far from Gaussian.
class StochasticHead {
 public:
  /// Maps of white noise that the network takes beside its inputs.
  static constexpr size_t kNoiseChannels = 2;

  /// Adds its parameters to `weights`.
  StochasticHead(const Shape& shape, const Target& quantity, at::Device device, Weights& weights);

  /// (N, 2, H, W) to (N, 1, H, W), with a stream for each of the N.
  [[nodiscard]] at::Tensor members(const at::Tensor& outputs, const at::Tensor& streams,
                                   const Weights& weights) const;

 private:
  Shape shape_;
  std::span<const double> bends_;
  Cosines cosines_;
  at::Tensor first_spectrum_;  ///< the logarithms of the amplitudes before training: (H, W)
  at::Tensor knots_;           ///< each coefficient's weight on each octave: (H, W, octaves)
};

}  // namespace dart
