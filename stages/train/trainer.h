#pragma once

#include <string>
#include <vector>

#include "common/network/model.h"
#include "stages/train/checkpoint.h"
#include "stages/train/loss.h"
#include "stages/train/optimiser.h"

namespace dart {

/// One split, whole, on the device.
struct Examples {
  at::Tensor coarse;  ///< (N, C, h, w)
  at::Tensor kelvin;  ///< (N, H, W)
  std::vector<double> cold_shares;
};

struct ExampleSource {
  SampleFolder folder;
  SampleGrids grids;
  std::vector<size_t> channels;

  [[nodiscard]] Examples load(const std::vector<Time>& times, double cold_k, at::Device device,
                              int threads) const;
};

class Trainer {
 public:
  Trainer(std::string name, Model& model, const ModelSettings& settings);

  /// Goes on from a checkpoint, if there is one that fits.
  void resume(const Checkpoint& checkpoint);

  /// Trains to the end, or until the loss is not finite, and then returns false. On SIGUSR1, SIGTERM or
  /// SIGINT it saves a checkpoint and throws TryLater.
  bool fit(const Examples& train, const Examples& val, const Checkpoint& checkpoint);

  /// One step on all of `batch`, with all that goes in and comes out, to compare with another implementation.
  Tensors probe(const Examples& batch);

  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] const Tensors& best_weights() const { return best_; }

 private:
  [[nodiscard]] Tensors state() const;

  /// What the loss takes. `key` decides a probabilistic network's noise.
  at::Tensor parts(const at::Tensor& coarse, Layers::Mode mode, uint64_t key);
  double train_epoch(const Examples& train, const Checkpoint& checkpoint);
  double validate(const Examples& val);

  std::string name_;
  Model& model_;
  const ModelSettings& settings_;
  Optimiser optimiser_;
  History history_;
  Tensors best_;
  at::Tensor loss_sum_;  ///< over the batches of the epoch under way
  bool told_pace_ = false;
};

}  // namespace dart
