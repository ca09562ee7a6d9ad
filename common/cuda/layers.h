#pragma once

#include "common/kernels/batch_norm.h"

// The GPU's fused layers, in float32 or bfloat16. Those of common/kernels say what each computes.
namespace dart::cuda {

/// Whether these layers can give maps of that many channels on the device of `maps`.
bool suits_layers(const at::Tensor& maps, int64_t channels);

/// Batch normalisation of input + bias in training, with its ending and gradients.
at::Tensor normalised_batch(const at::Tensor& input, const at::Tensor& bias, const Normalisation& norm,
                            const Ending& ending);

/// The same by the running statistics, without gradients.
at::Tensor normalised(const at::Tensor& input, const at::Tensor& bias, const Normalisation& norm,
                      const Ending& ending);

/// A 2 x 2 transposed convolution by a matrix (inputs, 4 C), resized to `skip`, with `skip` behind it.
at::Tensor rejoined(const at::Tensor& input, const at::Tensor& matrix, const at::Tensor& bias,
                    const at::Tensor& skip);

/// Over 2 x 2 pixels.
at::Tensor max_pooled(const at::Tensor& input);

/// Fills each row of `draws` from its stream, as draw_normal does. See white_noise for `name`.
void draw_normal(const at::Tensor& streams, std::string_view name, const at::Tensor& draws);

}  // namespace dart::cuda
