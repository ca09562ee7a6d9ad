#include "common/dataset/climatology.h"

#include <algorithm>

#include "common/arrays/npy.h"

namespace dart {

Unlikeness unlikeness(Time one, Time other) {
  const auto within = [&](std::chrono::seconds cycle) {
    const std::chrono::seconds ahead = std::chrono::abs(one - other) % cycle;
    return std::min(ahead, cycle - ahead);
  };
  return {within(std::chrono::days{1}), within(std::chrono::years{1})};
}

Array climatological_ensemble(const SampleFolder& samples, const Shape& shape, const std::vector<Time>& train,
                              Time time) {
  std::vector<Time> times(std::min(train.size(), kClimatologyMembers));
  const auto rank = [&](Time other) { return std::pair(unlikeness(other, time), other); };
  std::ranges::partial_sort_copy(train, times, {}, rank, rank);
  Array members({times.size(), shape[0], shape[1]});
  for (size_t member = 0; member < times.size(); ++member)
    NpyFile(samples.target(times[member]), shape).read(0, members.plane(member));
  return members;
}

}  // namespace dart
