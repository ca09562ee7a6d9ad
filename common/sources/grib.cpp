#include "common/sources/grib.h"

#include <eccodes.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <utility>

#include "common/core/error.h"
#include "common/sources/ccsds.h"
#include "common/sources/png_packing.h"

namespace dart {
namespace {

constexpr double kMissingValue = 1e36;

codes_handle* decode(const std::string& message) {
  static std::mutex mutex;  // the library loads its tables as it goes
  const std::scoped_lock lock(mutex);
  codes_set_codes_assertion_failed_proc(
      [](const char* cause) { throw InputError("a GRIB message is corrupt: {}", cause); });
  return codes_handle_new_from_message(nullptr, message.data(), message.size());
}

size_t bits_at(std::string_view bytes, size_t first, size_t count) {
  size_t number = 0;
  for (size_t bit = first; bit < first + count; ++bit)
    number = 2 * number + (static_cast<unsigned char>(bytes[bit / 8]) >> (7 - bit % 8) & 1U);
  return number;
}

/// The place of each point among the values that are stored, which skip the points that the bitmap leaves
/// out.
std::vector<size_t> stored_places(std::string_view bitmap, const std::vector<size_t>& points) {
  std::vector<size_t> before{0};  // each byte
  for (const unsigned char byte : bitmap.substr(0, std::ranges::max(points) / 8))
    before.push_back(before.back() + std::popcount(byte));
  std::vector<size_t> places;
  for (const size_t point : points) {
    if (bits_at(bitmap, point, 1) == 1)
      places.push_back(before[point / 8] + std::popcount(bits_at(bitmap, point / 8 * 8, point % 8)));
  }
  return places;
}

}  // namespace

Grib::Grib(const GribSections& sections, const std::string& origin)
    : message_(joined(sections)), origin_(origin), handle_(decode(message_)) {
  if (handle_ != nullptr && has("7777")) return;
  codes_handle_delete(handle_);
  throw InputError("{} is corrupt: a message does not fit its own templates; download it again", origin);
}

Grib::~Grib() { codes_handle_delete(handle_); }

bool Grib::has(const char* key) const { return codes_is_defined(handle_, key) != 0; }

long Grib::integer(const char* key) const {
  long value = 0;
  check(codes_get_long(handle_, key, &value), key);
  return value;
}

double Grib::number(const char* key) const {
  double value = 0;
  check(codes_get_double(handle_, key, &value), key);
  return value;
}

std::string Grib::text(const char* key) const {
  std::array<char, 1024> value{};
  size_t length = value.size();
  return codes_get_string(handle_, key, value.data(), &length) == 0 ? value.data() : "";
}

void Grib::set(const char* key, long value) const { check(codes_set_long(handle_, key, value), key); }

std::vector<double> Grib::values(size_t count) const {
  size_t stored = 0;
  check(codes_get_size(handle_, "values", &stored), "values");
  if (stored != count)
    throw InputError("{} is corrupt: a message has {} values for {} points", origin_, stored, count);
  if (text("packingType").starts_with("grid_complex") && !holds_its_groups()) refuse_data();
  std::vector<double> all(count);
  check(codes_set_double(handle_, "missingValue", kMissingValue), "missingValue");
  check(codes_get_double_array(handle_, "values", all.data(), &count), "values");
  return all;
}

/// Complex packing lists its groups' references, widths and lengths, and then their values. ecCodes does not
/// check that all of that is there.
bool Grib::holds_its_groups() const {
  const auto key = [&](const char* name) { return static_cast<size_t>(integer(name)); };
  const std::string_view data = bytes_from("offsetBeforeData");
  const size_t groups = key("numberOfGroupsOfDataValues");
  const size_t width_bits = key("numberOfBitsUsedForTheGroupWidths");
  const size_t length_bits = key("numberOfBitsForScaledGroupLengths");
  const size_t least_width = key("referenceForGroupWidths");
  const bool is_constant = groups == 0 || key("bitsPerValue") + least_width + width_bits == 0;
  if (is_constant) return groups <= key("numberOfValues");
  const auto list_bytes = [=](size_t bits) { return (groups * bits + 7) / 8; };
  const size_t first_values =
      has("orderOfSpatialDifferencing") && key("orderOfSpatialDifferencing") > 0
          ? (key("orderOfSpatialDifferencing") + 1) * key("numberOfOctetsExtraDescriptors")
          : 0;
  const size_t widths = first_values + list_bytes(key("bitsPerValue"));
  const size_t lengths = widths + list_bytes(width_bits);
  const size_t values = lengths + list_bytes(length_bits);
  if (groups > key("numberOfValues") || values > data.size() || std::max(width_bits, length_bits) > 32)
    return false;
  const size_t least_length = key("referenceForGroupLengths");
  const size_t length_step = key("lengthIncrementForTheGroupLengths");
  size_t bits = 0;
  size_t count = 0;
  for (size_t group = 0; group < groups; ++group) {
    const size_t length =
        group + 1 == groups
            ? key("trueLengthOfLastGroup")
            : least_length + length_step * bits_at(data, 8 * lengths + group * length_bits, length_bits);
    count += length;
    bits += length * (least_width + bits_at(data, 8 * widths + group * width_bits, width_bits));
  }
  return count == key("numberOfValues") && bits <= 8 * (data.size() - values);
}

/// The values at these places among those that are stored, in PNG or CCSDS packing.
std::vector<double> Grib::unpack(const std::vector<size_t>& places) const {
  if (places.empty()) return {};
  const auto parameter = [&](const char* key) { return static_cast<unsigned>(integer(key)); };
  const std::string_view data = bytes_from("offsetBeforeData");
  std::vector<double> values = text("packingType") == "grid_png"
                                   ? unpack_png(data, places, origin_)
                                   : unpack_ccsds(data,
                                                  {parameter("bitsPerValue"), parameter("ccsdsBlockSize"),
                                                   parameter("ccsdsRsi"), parameter("ccsdsFlags")},
                                                  places);
  if (values.empty()) refuse_data();
  const double reference = number("referenceValue");
  const double binary = std::exp2(number("binaryScaleFactor"));
  const double decimal = std::pow(10, -number("decimalScaleFactor"));
  for (double& value : values) value = (value * binary + reference) * decimal;
  return values;
}

std::vector<double> Grib::values_at(const std::vector<size_t>& points, size_t count) const {
  std::vector<double> picked(points.size(), NAN);
  const std::string packing = text("packingType");
  const bool is_png = packing == "grid_png";
  const long bits = is_png || packing == "grid_ccsds" ? integer("bitsPerValue") : 0;
  if (bits == 0 || bits > 32 || (is_png && bits % 8 != 0) || points.empty()) {
    const std::vector<double> all = values(count);
    std::ranges::transform(points, picked.begin(),
                           [&](size_t point) { return all[point] == kMissingValue ? NAN : all[point]; });
    return picked;
  }
  const bool has_bitmap = integer("bitmapPresent") != 0;
  if (std::cmp_not_equal(integer(has_bitmap ? "numberOfDataPoints" : "numberOfValues"), count)) refuse_data();
  if (!has_bitmap) return unpack(points);
  const std::string_view bitmap = bytes_from("offsetSection6").substr(6);
  const std::vector<double> stored = unpack(stored_places(bitmap, points));
  for (size_t index = 0, next = 0; index < points.size(); ++index) {
    if (bits_at(bitmap, points[index], 1) == 1) picked[index] = stored[next++];
  }
  return picked;
}

std::string_view Grib::bytes_from(const char* offset_key) const {
  const std::string_view sections = std::string_view(message_).substr(0, message_.size() - 4);
  return sections.substr(std::min<size_t>(integer(offset_key), sections.size()));
}

void Grib::refuse_data() const {
  throw InputError("{} is corrupt: a message cannot be unpacked; download it again", origin_);
}

void Grib::check(int status, const char* key) const {
  if (status != 0)
    throw InputError("{}: cannot read a message's {}: {}", origin_, key, codes_get_error_message(status));
}

}  // namespace dart
