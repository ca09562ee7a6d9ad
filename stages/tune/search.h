#pragma once

#include "stages/tune/trials.h"

namespace dart {

struct SearchResult {
  EnsembleSettings pick;
  std::string table;  ///< search.csv
};

/// SPW's search for what the settings leave open: the size of sigma, the group of tensors, and noise at
/// coarse scales.
SearchResult search_perturbation(Trials& trials, const EnsembleSettings& settings);

}  // namespace dart
