#include "stages/train/sampler.h"

#include <algorithm>
#include <numeric>

#include "common/core/random.h"

namespace dart {

std::vector<int64_t> draw_epoch(const std::vector<double>& event_shares, const ModelSettings& settings,
                                int epoch) {
  std::vector<int64_t> draws(event_shares.size());
  std::iota(draws.begin(), draws.end(), 0);
  if (settings.sampler == "uniform") {
    std::ranges::sort(draws, {}, [&](int64_t sample) { return hash_of(settings.seed, epoch, sample); });
    return draws;
  }
  std::vector<double> cumulative;
  cumulative.reserve(event_shares.size());
  double total = 0;
  for (const double share : event_shares) cumulative.push_back(total += settings.sampler_floor + share);
  for (int64_t& draw : draws) {
    draw = std::ranges::lower_bound(cumulative, total * uniform_draw(settings.seed, epoch, draw)) -
           cumulative.begin();
  }
  return draws;
}

}  // namespace dart
