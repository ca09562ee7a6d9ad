#pragma once

#include "common/dataset/dataset.h"
#include "common/network/tensors.h"

namespace dart {

struct Batch {
  at::Tensor coarse;  ///< (N, C, h, w)
  at::Tensor target;  ///< (N, H, W), transformed
};

struct ExampleSource {
  SampleFolder folder;
  SampleGrids grids;
  std::vector<size_t> channels;
  Target quantity;
};

/// One split. Batches are read from disk as they are needed, so it may be larger than memory. A GPU keeps a
/// split of up to 4 GB, and the CPU one of up to 32 MB.
class Examples {
 public:
  Examples(ExampleSource source, std::vector<Time> times, at::Device device, int threads);

  [[nodiscard]] int64_t size() const { return std::ssize(times_); }

  /// Of each sample, from 0 to 1.
  [[nodiscard]] std::vector<double> event_shares(double threshold) const;

  /// The samples in this order, cut into batches. Each can then be had from `batch`.
  [[nodiscard]] std::vector<at::Tensor> batches(const std::vector<int64_t>& order, int batch_size) const;
  [[nodiscard]] Batch batch(const at::Tensor& samples) const;

  /// All of them, in order.
  [[nodiscard]] std::vector<int64_t> all() const;

 private:
  [[nodiscard]] Batch read(std::span<const int64_t> samples, int threads) const;

  ExampleSource source_;
  std::vector<Time> times_;
  at::Device device_;
  int threads_;
  std::optional<Batch> kept_;
};

}  // namespace dart
