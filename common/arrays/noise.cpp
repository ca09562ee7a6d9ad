#include "common/arrays/noise.h"

#include <Eigen/Core>
#include <algorithm>
#include <numbers>

#include "common/core/random.h"

namespace dart {

// Left to itself, the compiler calls each vector operation in Eigen's sine.
[[gnu::flatten]] void draw_normal(uint64_t stream, size_t first, std::span<float> into) {
  // Box and Muller's method, always on whole blocks, since Eigen rounds a ragged end differently.
  constexpr size_t kPairs = 64;
  Eigen::Array<float, kPairs, 1> radii;
  Eigen::Array<float, kPairs, 1> angles;
  Eigen::Array<float, 2 * kPairs, 1> normals;
  for (size_t block = first / (2 * kPairs), skipped = first % (2 * kPairs); !into.empty();
       ++block, skipped = 0) {
    for (size_t pair = 0; pair < kPairs; ++pair) {
      const uint64_t bits = scramble(stream + (block * kPairs + pair) * 0x9E3779B97F4A7C15ULL);
      radii[pair] = static_cast<float>(static_cast<int32_t>(bits >> 40U) + 1);
      angles[pair] = static_cast<float>(static_cast<int32_t>(bits & 0xFFFFFFU));
    }
    radii = (-2 * (radii * 0x1p-24F).log()).sqrt();
    angles *= std::numbers::pi_v<float> * 0x1p-23F;
    normals << radii * angles.cos(), radii * angles.sin();
    const size_t count = std::min(into.size(), 2 * kPairs - skipped);
    std::copy_n(normals.data() + skipped, count, into.begin());
    into = into.subspan(count);
  }
}

uint64_t member_stream(int seed, size_t member, int64_t draw) {
  return hash_of(hash_text("member"), seed, member, draw);
}

uint64_t tensor_stream(uint64_t member_stream, std::string_view tensor) {
  return hash_of(member_stream, hash_text(tensor));
}

}  // namespace dart
