#pragma once

#include <generator>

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

/// One split. A GPU keeps it if it fits in half of its free memory, and the CPU if it is under 32 MB.
/// Otherwise batches are read from disk as they are needed, so it may be larger than memory.
class Examples {
 public:
  Examples(ExampleSource source, std::vector<Time> times, at::Device device, int threads);

  [[nodiscard]] int64_t size() const { return std::ssize(times_); }

  /// Of each sample, from 0 to 1.
  [[nodiscard]] std::vector<double> event_shares(double threshold) const;

  /// The samples in this order, in batches on the device.
  [[nodiscard]] std::generator<Batch> batches(std::vector<int64_t> order, int batch_size) const;

  /// All of them, in order.
  [[nodiscard]] std::vector<int64_t> all() const;

 private:
  [[nodiscard]] Batch empty_batch(int64_t count, const at::TensorOptions& options) const;

  /// Into the host's memory, which is pinned for a GPU.
  [[nodiscard]] Batch read(std::span<const int64_t> samples, int threads) const;

  ExampleSource source_;
  std::vector<Time> times_;
  at::Device device_;
  int threads_;
  std::optional<Batch> kept_;
};

}  // namespace dart
