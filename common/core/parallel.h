#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

namespace dart {

/// The CPUs that this process may use, by its affinity and its container's quota.
int available_cpus();

/// Calls `work` for 0 to count - 1, starting them in order. The first exception stops it and is rethrown.
void parallel_for(size_t count, int threads, const std::function<void(size_t)>& work);

/// Sums accumulators that have `merge`, each filled by `add(accumulator, index)`. Items are grouped the
/// same way for any number of threads, so floating-point sums do not depend on it.
template <class Accumulator, class Add>
Accumulator parallel_sum(size_t count, int threads, const Accumulator& zero, Add add) {
  constexpr size_t kGroup = 32;
  const size_t groups = (count + kGroup - 1) / kGroup;
  const size_t wave = static_cast<size_t>(threads) * 4;
  Accumulator total = zero;
  for (size_t first = 0; first < groups; first += wave) {
    std::vector<Accumulator> parts(std::min(wave, groups - first), zero);
    parallel_for(parts.size(), threads, [&](size_t part) {
      const size_t begin = (first + part) * kGroup;
      for (size_t index = begin; index < std::min(count, begin + kGroup); ++index) add(parts[part], index);
    });
    for (const Accumulator& part : parts) total.merge(part);
  }
  return total;
}

/// Asks every thread that waits in `pause` to give up.
void request_stop();
bool stop_requested();

/// Sleeps. Throws TryLater as soon as a stop is requested.
void pause(double seconds);

}  // namespace dart
