#pragma once

#include <map>
#include <set>

#include "common/fields/gridded_artifacts.h"
#include "common/fields/quantities.h"
#include "common/stage/stage.h"

namespace dart {

/// What the stored models say of their inputs.
struct TrainedInputs {
  std::vector<Predictor> statics;     ///< on the coarse grid, so that a forecast needs no file for them
  std::set<std::string> whole;        ///< those that some model has not learnt to do without, in places
  std::map<Term, std::string> units;  ///< of those that the table of quantities lacks
};

TrainedInputs read_trained_inputs(Stage& stage, const Shape& coarse);

}  // namespace dart
