// dart-fuzz-hsd [ROUNDS [SEED]]: seeded mutations of an HSD file must each give a scene or an InputError.
#include <random>

#include "stages/himawari/hsd_sampler.h"
#include "tests/support/small_hsd.h"

namespace dart::test {
namespace {

void mutate(std::string& bytes, size_t reach, std::mt19937_64& random) {
  // Values at the edges of each field's type: zero, all ones, the largest, infinity and NaN.
  constexpr std::array<uint64_t, 8> kEdges{
      0, 1, ~0ULL, 0x7FFFFFFF, 0x7F800000, 0x7FF0000000000000, 0x7FEFFFFFFFFFFFFF, 0x8000};
  for (uint64_t left = 1 + random() % 4; left > 0 && bytes.size() > 8; --left) {
    const size_t at = random() % (std::min(reach, bytes.size()) - 8);
    const uint64_t value = random() % 2 == 0 ? random() : kEdges.at(random() % kEdges.size());
    const uint64_t kind = random() % 40;
    if (kind == 0) {
      bytes.resize(at);
    } else if (kind == 1) {
      bytes.insert(at, bytes.substr(0, random() % 64));
    } else {
      std::memcpy(&bytes[at], &value, size_t{1} << (random() % 4));
    }
  }
}

int fuzz(int rounds, uint64_t seed) {
  const Time slot = parse_time("2023-08-07T12:00");
  const std::string clean = small_hsd(slot, [](int line, int column) { return 1500 + 5 * line + column; });
  HsdSampler sampler(small_hsd_grid(), 0.5);
  std::mt19937_64 random(seed);
  int decoded = 0;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = clean;
    if (round % 16 != 0) mutate(bytes, 1520, random);
    if (round % 8 == 0) bytes = in_streams(bytes, {500 + random() % 5000});
    if (round % 16 == 0) mutate(bytes, bytes.size(), random);
    try {
      const auto scene = sampler.sample(
          {8, slot, 8, "fldk", 1, 1}, [&](int) { return std::make_unique<HsdFile>(bytes, "mutant"); }, 1);
      decoded += scene ? 1 : 0;
    } catch (const InputError&) {
      continue;
    }
  }
  fmt::print("{} of {} mutants were decoded, and the rest refused\n", decoded, rounds);
  return decoded > 0 && decoded < rounds ? 0 : 1;
}

}  // namespace
}  // namespace dart::test

int main(int argc, char** argv) {
  return dart::test::fuzz(argc > 1 ? std::stoi(argv[1]) : 200'000, argc > 2 ? std::stoul(argv[2]) : 0);
}
