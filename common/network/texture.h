#pragma once

#include "common/network/tensors.h"

namespace dart {

/// Streams of noise, as a vector of integers on the device.
at::Tensor stream_tensor(const std::vector<uint64_t>& streams, at::Device device);

/// White Gaussian noise on the streams' device: (streams, shape...). With a name, it comes from the
/// tensor_stream of each.
at::Tensor white_noise(const at::Tensor& streams, const Shape& shape, std::string_view name = {});

/// 1 + sigma x that noise.
at::Tensor noise_factors(const at::Tensor& streams, at::IntArrayRef shape, double sigma,
                         std::string_view name = {});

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
