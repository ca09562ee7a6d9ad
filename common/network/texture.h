#pragma once

#include "common/network/tensors.h"

namespace dart {

/// White Gaussian noise, with one stream for each index of the first axis: (streams, shape...).
at::Tensor white_noise(const std::vector<uint64_t>& streams, const Shape& shape, at::Device device);

/// The orthonormal cosine transform of maps (..., H, W). Unlike Fourier's, it does not join opposite edges.
class Cosines {
 public:
  Cosines(const Shape& shape, at::Device device);

  [[nodiscard]] at::Tensor of(const at::Tensor& maps) const {
    return rows_.matmul(maps.matmul(columns_.t()));
  }
  [[nodiscard]] at::Tensor maps(const at::Tensor& coefficients) const {
    return rows_.t().matmul(coefficients.matmul(columns_));
  }

  /// Of each coefficient, in cycles a pixel: (H, W).
  [[nodiscard]] at::Tensor frequencies() const;

 private:
  at::Tensor rows_;
  at::Tensor columns_;
};

/// Scaled so that white noise, times these amplitudes of its cosines, keeps a variance of 1.
at::Tensor unit_variance(const at::Tensor& amplitudes);

}  // namespace dart
