#pragma once

#include <cstdint>
#include <string_view>

// Draws by hash: the same on every platform, and with no state to store in a checkpoint.
namespace dart {

/// The SplitMix64 finaliser.
constexpr uint64_t scramble(uint64_t value) {
  value += 0x9E3779B97F4A7C15ULL;
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EBULL;
  return value ^ (value >> 31U);
}

template <class... Integers>
constexpr uint64_t hash_of(Integers... keys) {
  uint64_t state = 0;
  ((state = scramble(state ^ static_cast<uint64_t>(keys))), ...);
  return state;
}

constexpr uint64_t hash_text(std::string_view text) {
  uint64_t state = 0;
  for (const char letter : text) state = scramble(state ^ static_cast<unsigned char>(letter));
  return state;
}

/// A draw from [0, 1) that the keys decide.
template <class... Integers>
constexpr double uniform_draw(Integers... keys) {
  return static_cast<double>(hash_of(keys...) >> 11U) * 0x1p-53;
}

}  // namespace dart
