#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "common/core/random.h"
#include "common/fields/field.h"
#include "stages/himawari/hsd_sampler.h"
#include "tests/support/small_hsd.h"

namespace dart::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

const Time kSlot = parse_time("2023-01-01T00:00");

uint16_t ramp(int line, int column) { return static_cast<uint16_t>(1000 + 20 * line + column); }

std::vector<float> sample(const std::string& bytes) {
  HsdSampler sampler(small_hsd_grid(), 0.1);
  return sampler
      .sample(
          {8, kSlot, 8, "fldk", 1, 1}, [&](int) { return std::make_unique<HsdFile>(bytes, "small"); }, 1)
      .value()
      .map.values;
}

/// Runs of a byte, which pack and unpack quickly, and which no shift leaves unchanged.
std::string numbered_bytes(size_t size) {
  std::string bytes;
  for (size_t run = 0; bytes.size() < size; ++run)
    bytes.append(50 + hash_of(run) % 150, static_cast<char>(hash_of(run, 1)));
  return bytes.substr(0, size);
}

}  // namespace

TEST_CASE("Counts become the temperatures of satpy's own test") {
  const Calibration band13{.wavelength_um = 10.4073,
                           .gain = -0.0037,
                           .offset = 15.20,
                           .c0 = -0.116127314574,
                           .c1 = 1.00099153832,
                           .c2 = -1.76961091571e-6};
  CHECK_THAT(band13.kelvin(0), WithinAbs(330.978979, 1e-5));
  CHECK_THAT(band13.kelvin(1000), WithinAbs(310.524688, 1e-5));
  CHECK_THAT(band13.kelvin(2000), WithinAbs(285.845017, 1e-5));
  for (const uint16_t count : {5000, 65534, 65535}) CHECK(std::isnan(band13.kelvin(count)));
}

TEST_CASE("Temperatures that no cloud or ground has are missing, and so is a blank image") {
  const auto is_missing = [](const std::string& bytes) { return is_all_missing(sample(bytes)); };
  CHECK_FALSE(is_missing(small_hsd(kSlot, ramp)));
  CHECK(is_missing(small_hsd(kSlot, [](int, int) { return 0; })));
  // By Planck's law at 6.2 micrometres, these radiances are about 90 K and 475 K.
  for (const double radiance : {1e-7, 100.0}) {
    std::string bytes = small_hsd(kSlot, ramp);
    put<double>(bytes, 598 + 19, 0);
    put<double>(bytes, 598 + 27, radiance);
    CHECK(is_missing(bytes));
  }
}

TEST_CASE("The projection gives known pixels, and its inverse undoes it") {
  const Projection disk;
  CHECK_THAT(disk.to_image({27, 88})->column, WithinAbs(669.336, 1e-3));
  CHECK_THAT(disk.to_image({20, 93})->line, WithinAbs(1741.133, 1e-3));
  CHECK_THAT(disk.to_image({14.51, -154.11})->column, WithinAbs(5268.52, 1e-2));
  CHECK_FALSE(disk.to_image({0, 0}));
  CHECK_FALSE(disk.to_ground({1, 1}));
  for (int trial = 0; trial < 500; ++trial) {
    const GroundPoint point{120 * uniform_draw(trial, 0) - 60, 85 + 110 * uniform_draw(trial, 1)};
    const GroundPoint back = disk.to_ground(disk.to_image(point).value()).value();
    REQUIRE(std::hypot(back.latitude - point.latitude, back.longitude - point.longitude) < 1e-7);
  }
}

TEST_CASE("Any part of a bzip2 file reads the same however its streams are cut") {
  constexpr size_t kTotal = 4'000'000;
  const std::string content = numbered_bytes(kTotal);
  // Regular; one stream; the right count with a short last; the right count and last with an uneven start;
  // small.
  const auto lengths =
      GENERATE(std::vector<size_t>{900'000}, std::vector<size_t>{kTotal}, std::vector<size_t>{880'000},
               std::vector<size_t>{899'000, 900'000}, std::vector<size_t>{100, 250'000});
  const std::string packed = in_streams(content, lengths);
  for (int trial = 0; trial < 12; ++trial) {
    const size_t begin = 300 + hash_of(trial, 0) % (kTotal - 400);
    const size_t end = trial == 0 ? kTotal : std::min(kTotal, begin + 1 + hash_of(trial, 1) % 1'200'000);
    Bzip2File file(packed);
    REQUIRE(file.read_on(282) == content.substr(0, 282));
    REQUIRE((file.read_part(begin, end, kTotal, 1 + trial % 2) == content.substr(begin, end - begin)));
  }
}

TEST_CASE("A bzip2 file that broke off is refused, even between two streams") {
  const std::string content = numbered_bytes(3'000'000);
  const std::string whole = in_streams(content, {900'000});
  CHECK_THROWS_WITH(Bzip2File(whole.substr(0, whole.size() - 1)), ContainsSubstring("cut short"));
  for (const size_t kept : {900'000, 1'800'000}) {
    const std::string broken = in_streams(content.substr(0, kept), {900'000});
    CHECK_THROWS_WITH(Bzip2File(broken).read_part(10, 20, content.size(), 1), ContainsSubstring("cut short"));
  }
  CHECK_THROWS_WITH(Bzip2File(whole).read_part(10, 20, 2'000'000, 1), ContainsSubstring("more than"));
}

TEST_CASE("The node under the satellite takes the pixel at the projection's offsets") {
  const std::string plain = small_hsd(kSlot, ramp);
  CHECK(sample(plain)[12] == static_cast<float>(synthetic_calibration().kelvin(ramp(20, 20))));
  CHECK(sample(in_streams(plain, {1000})) == sample(plain));
}

TEST_CASE("Navigation shifts are subtracted") {
  std::string bytes = small_hsd(kSlot, ramp);
  for (const size_t entry : {1051 + 21, 1051 + 31}) {
    put<float>(bytes, entry + 2, 2);
    put<float>(bytes, entry + 6, -3);
  }
  CHECK(sample(bytes)[12] == static_cast<float>(synthetic_calibration().kelvin(ramp(23, 18))));
}

TEST_CASE("A longer error block does not shift the image") {
  const std::string plain = small_hsd(kSlot, ramp);
  std::string bytes = plain;
  constexpr size_t kErrorBlock = 1051 + 81 + 65;
  constexpr uint32_t kExtra = 4 * 17'000;  // past what 16 bits can count
  bytes.insert(kErrorBlock + 7, kExtra, '\0');
  put<uint32_t>(bytes, kErrorBlock + 1, 47 + kExtra);
  put<uint32_t>(bytes, 70, 1503 + kExtra);
  CHECK(sample(bytes) == sample(plain));
}

TEST_CASE("Headers that promise the impossible are refused by name") {
  const auto refusal = [](auto offset, auto value, const char* words) {
    std::string bytes = small_hsd(kSlot, ramp);
    put(bytes, offset, value);
    CHECK_THROWS_WITH(sample(bytes), ContainsSubstring("small") && ContainsSubstring(words));
  };
  refusal(70, uint32_t{0xFFFFFFFF}, "its own length");
  refusal(282 + 5, uint16_t{65535}, "columns");
  refusal(282 + 9, uint8_t{2}, "16-bit");
  refusal(598 + 3, uint16_t{3}, "band 3");
  refusal(598 + 3, uint16_t{13}, "band 13");
  refusal(598 + 19, kUndefined, "gain");
  refusal(46, 50000.0, "a scan from 1995");
}

}  // namespace dart::test
