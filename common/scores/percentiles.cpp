#include "common/scores/percentiles.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "common/core/error.h"
#include "common/core/parallel.h"
#include "common/core/text.h"

// A radix selection: one pass finds the upper half of a value's bits, and a second the lower.
namespace dart {
namespace {

constexpr uint32_t kHalf = 1U << 16U;
constexpr uint32_t kSign = 1U << 31U;

/// Bits that sort as the values do.
uint32_t key_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value + 0.0F);
  return bits >= kSign ? ~bits : bits | kSign;
}

float value_of(uint32_t key) { return std::bit_cast<float>(key >= kSign ? key - kSign : ~key); }

struct Counts {
  std::vector<int64_t> bins;

  void merge(const Counts& other) { std::ranges::transform(bins, other.bins, bins.begin(), std::plus()); }
};

/// The bin that holds the value of this rank, which becomes its rank within the bin.
uint32_t select(std::span<const int64_t> bins, int64_t& rank) {
  uint32_t bin = 0;
  while (rank >= bins[bin]) rank -= bins[bin++];
  return bin;
}

}  // namespace

std::vector<double> percentiles_of(size_t scenes, const std::function<Array(size_t)>& read,
                                   const std::vector<double>& percents, int threads) {
  const auto count = [&](size_t bins, const auto& add) {
    return parallel_sum(scenes, threads, Counts{std::vector<int64_t>(bins)},
                        [&](Counts& sum, size_t scene) {
                          for (const float value : read(scene).values) {
                            if (!std::isnan(value)) add(sum.bins, key_of(value));
                          }
                        })
        .bins;
  };
  const auto upper = count(kHalf, [](std::vector<int64_t>& bins, uint32_t key) { ++bins[key / kHalf]; });
  const auto last = static_cast<double>(std::reduce(upper.begin(), upper.end()) - 1);
  if (last < 0) throw InputError("no pixel has a value, so there are no percentiles");

  // The two neighbours of each percentile.
  std::vector<int64_t> ranks;
  std::vector<uint32_t> halves;
  for (const double percent : percents) {
    for (const double rank : {std::floor(last * percent / 100), std::ceil(last * percent / 100)})
      halves.push_back(select(upper, ranks.emplace_back(static_cast<int64_t>(rank))));
  }
  const auto lower = count(kHalf * halves.size(), [&](std::vector<int64_t>& bins, uint32_t key) {
    for (size_t index = 0; index < halves.size(); ++index) {
      if (halves[index] == key / kHalf) ++bins[index * kHalf + key % kHalf];
    }
  });
  const auto neighbour = [&](size_t index) -> double {
    return value_of(halves[index] * kHalf +
                    select(std::span(lower).subspan(index * kHalf, kHalf), ranks[index]));
  };
  std::vector<double> values;
  for (size_t index = 0; index < percents.size(); ++index) {
    const double rank = last * percents[index] / 100;
    const auto value = static_cast<float>(
        std::lerp(neighbour(2 * index), neighbour(2 * index + 1), rank - std::floor(rank)));
    values.push_back(parse_number(fmt::to_string(value)).value_or(value));  // 31.3, not 31.299999237
  }
  return values;
}

}  // namespace dart
