#pragma once

#include <optional>
#include <string>

#include "common/network/tensors.h"
#include "stages/train/history.h"

namespace dart {

struct Checkpoint {
  fs::path path;
  std::string key;  ///< a hash of all that shapes training, except the number of epochs

  void save(const Tensors& state, const History& history) const;

  /// Fills `state`. Nothing, and no change, if the file is absent, damaged, of another key or past
  /// `most_epochs`.
  [[nodiscard]] std::optional<History> restore(const Tensors& state, int most_epochs) const;
};

}  // namespace dart
