#include "stages/normalize/split_by_time.h"

#include <algorithm>

namespace dart {

Split split_by_time(const std::vector<Time>& times, const SplitSettings& settings) {
  const auto start_of = [&](const ShareOrTime& setting, size_t end) -> size_t {
    if (const Time* first = std::get_if<Time>(&setting)) {
      return std::min<size_t>(end, std::ranges::lower_bound(times, *first) - times.begin());
    }
    const double count = std::get<double>(setting) * static_cast<double>(times.size());
    return end - std::min(end, static_cast<size_t>(count + 1e-9));
  };
  const size_t test_start = start_of(settings.test, times.size());
  const size_t val_start = start_of(settings.val, test_start);

  Split split;
  for (size_t index = 0; index < times.size(); ++index) {
    const size_t next = index < val_start ? val_start : test_start;
    if (index >= test_start) {
      split.test.push_back(times[index]);
    } else if (next < times.size() && times[next] - times[index] <= std::chrono::hours{settings.gap_hours}) {
      split.gap.push_back(times[index]);
    } else {
      (index < val_start ? split.train : split.val).push_back(times[index]);
    }
  }
  if (split.train.empty() || split.val.empty() || split.test.empty()) {
    throw InputError(
        "the {} samples{} split into {} train, {} val and {} test, with {} in gaps, and each split needs "
        "one; "
        "add times, or change split.val, split.test or split.gap_hours",
        times.size(),
        times.empty() ? "" : fmt::format(" from {} to {}", iso(times.front()), iso(times.back())),
        split.train.size(), split.val.size(), split.test.size(), split.gap.size());
  }
  return split;
}

}  // namespace dart
