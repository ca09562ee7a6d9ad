#pragma once

#include "common/dataset/dataset.h"

namespace dart {

/// Splits ordered times into train, then val, then test. The test set is kept whole; an earlier split
/// loses what lies within the gap before the next. An empty split is an error.
Split split_by_time(const std::vector<Time>& times, const SplitSettings& settings);

}  // namespace dart
