#pragma once

#include "common/dataset/dataset.h"

// The ensemble that needs no forecast: what other days looked like.
namespace dart {

constexpr size_t kClimatologyMembers = 30;

/// How far apart two times are in the day, and then in the year.
using Unlikeness = std::pair<std::chrono::seconds, std::chrono::seconds>;
Unlikeness unlikeness(Time one, Time other);

/// The training targets that are most like `time` in those: (M, H, W).
Array climatological_ensemble(const SampleFolder& samples, const Shape& shape, const std::vector<Time>& train,
                              Time time);

}  // namespace dart
