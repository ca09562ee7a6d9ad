#pragma once

#include <string>
#include <vector>

#include "common/network/executor.h"
#include "common/network/model.h"
#include "stages/train/checkpoint.h"
#include "stages/train/examples.h"
#include "stages/train/loss.h"
#include "stages/train/optimiser.h"
#include "stages/train/weight_average.h"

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

  /// A batch with its streams and mirrors, which `key` decides, and the rates of the optimiser and the
  /// average.
  [[nodiscard]] RepeatedStep::Inputs step_inputs(const Batch& batch, uint64_t key, double learning_rate = 0,
                                                 double average_share = 0) const;

  /// What the loss takes.
  at::Tensor parts(const RepeatedStep::Inputs& inputs, Layers::Mode mode);
  void train_on(const RepeatedStep::Inputs& inputs);
  void validate_on(const RepeatedStep::Inputs& inputs);
  double train_epoch(const Examples& train, const std::vector<double>& event_shares,
                     const Checkpoint& checkpoint);
  double validate(const Examples& val);

  /// The model that is validated and kept.
  Model& judged() { return average_ ? average_->model() : model_; }

  std::string name_;
  Model& model_;
  const ModelSettings& settings_;
  Optimiser optimiser_;
  std::unique_ptr<WeightAverage> average_;
  History history_;
  Tensors best_;
  at::Tensor loss_sum_;  ///< over the batches of the epoch under way
  LossSums val_sums_;
  RepeatedStep training_step_;
  RepeatedStep validation_step_;
  bool told_pace_ = false;
};

}  // namespace dart
