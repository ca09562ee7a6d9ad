#pragma once

#include <string>
#include <vector>

#include "common/settings/study.h"

namespace dart {

struct Epoch {
  double learning_rate = 0;
  double train_loss = 0;
  double val_loss = 0;
};

/// How far training has come. With the tensors, it is all that a checkpoint needs.
struct History {
  std::vector<Epoch> epochs;
  int best_epoch = 0;        ///< from 1; 0 before the first
  int64_t batches_done = 0;  ///< of the epoch under way

  /// Whether it is the new best.
  bool add(const Epoch& epoch, const ModelSettings& settings);

  [[nodiscard]] int done() const { return static_cast<int>(epochs.size()); }
  [[nodiscard]] bool finished(const ModelSettings& settings) const;
  [[nodiscard]] double next_rate(const ModelSettings& settings) const;
  [[nodiscard]] std::string csv() const;
};

// NOLINTBEGIN: the library's macros
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Epoch, learning_rate, train_loss, val_loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(History, epochs, best_epoch, batches_done)
// NOLINTEND

}  // namespace dart
