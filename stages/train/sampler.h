#pragma once

#include <cstdint>
#include <vector>

#include "common/settings/study.h"

namespace dart {

/// The samples of one epoch, as many as there are. The seed and the epoch decide them, so a resumed run draws
/// the same. `event_shares` holds each sample's share of event pixels, from 0 to 1.
std::vector<int64_t> draw_epoch(const std::vector<double>& event_shares, const ModelSettings& settings,
                                int epoch);

}  // namespace dart
