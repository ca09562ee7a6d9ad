#pragma once

#include <string>
#include <vector>

#include "common/network/model.h"
#include "stages/train/checkpoint.h"
#include "stages/train/examples.h"
#include "stages/train/loss.h"
#include "stages/train/optimiser.h"

namespace dart {

class Trainer {
 public:
  Trainer(std::string name, Model& model, const ModelSettings& settings);

  /// Goes on from a checkpoint, if there is one that fits.
  void resume(const Checkpoint& checkpoint);

  /// Trains to the end, or until the loss is not finite, and then returns false. On SIGUSR1, SIGTERM or
  /// SIGINT it saves a checkpoint and throws TryLater.
  bool fit(const Examples& train, const Examples& val, const Checkpoint& checkpoint);

  /// One step on all of `batch`, with all that goes in and comes out, to compare with another implementation.
  Tensors probe(const Batch& batch);

  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] Tensors best_weights() const;

 private:
  [[nodiscard]] Tensors state() const;

  /// What the loss takes. `key` decides a probabilistic network's noise.
  at::Tensor parts(const at::Tensor& coarse, Layers::Mode mode, uint64_t key);
  double train_epoch(const Examples& train, const std::vector<double>& event_shares,
                     const Checkpoint& checkpoint);
  void update_average(int64_t batches_in_epoch);
  double validate(const Examples& val);

  /// The model that is validated and kept.
  Model& judged() { return average_ ? *average_ : model_; }

  std::string name_;
  Model& model_;
  const ModelSettings& settings_;
  std::unique_ptr<Model> average_;  ///< of the weights over the last steps
  at::Tensor mirrors_;              ///< the four ways, over and over: (rows, 2)
  Optimiser optimiser_;
  History history_;
  Tensors best_;
  at::Tensor loss_sum_;  ///< over the batches of the epoch under way
  bool told_pace_ = false;
};

}  // namespace dart
