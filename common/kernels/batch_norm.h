#pragma once

#include "common/kernels/maps.h"

namespace dart {

/// One batch normalisation's tensors, each (C).
struct Normalisation {
  static constexpr double kMomentum = 0.1;
  static constexpr double kEpsilon = 1e-5;

  at::Tensor gain;
  at::Tensor shift;
  at::Tensor running_mean;
  at::Tensor running_variance;
};

/// Batch normalisation of input + bias in training, with its ending and gradients. The bias, which may be
/// undefined, moves the running mean alone. The backward pass writes over the input and the output.
at::Tensor normalised_batch(const at::Tensor& input, const at::Tensor& bias, const Normalisation& norm,
                            const Ending& ending);

}  // namespace dart
