#include "common/sources/grib_fields.h"

#include <eccodes.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <mutex>

#include "common/core/error.h"
#include "common/sources/ccsds.h"

namespace dart {
namespace {

constexpr long kMostPoints = 30'000'000;  // a global grid at 0.05 degrees has 26 million
constexpr double kMissingValue = 1e36;

/// One field of a message.
class Grib {
 public:
  Grib(codes_handle* handle, const std::string& origin)
      : handle_(handle, codes_handle_delete), origin_(&origin) {}

  explicit operator bool() const { return handle_ != nullptr; }

  [[nodiscard]] bool has(const char* key) const { return codes_is_defined(handle_.get(), key) != 0; }

  [[nodiscard]] long integer(const char* key) const {
    long value = 0;
    check(codes_get_long(handle_.get(), key, &value), key);
    return value;
  }

  [[nodiscard]] double number(const char* key) const {
    double value = 0;
    check(codes_get_double(handle_.get(), key, &value), key);
    return value;
  }

  /// Empty if it is not defined.
  [[nodiscard]] std::string text(const char* key) const {
    std::array<char, 1024> value{};
    size_t length = value.size();
    return codes_get_string(handle_.get(), key, value.data(), &length) == 0 ? value.data() : "";
  }

  [[nodiscard]] std::optional<Time> time(const char* date_key, const char* clock_key) const {
    const auto date = static_cast<int>(integer(date_key));
    const auto clock = static_cast<int>(integer(clock_key));
    return make_time({date / 10000, date / 100 % 100, date % 100, clock / 100, clock % 100});
  }

  [[nodiscard]] std::vector<double> values(size_t count) const {
    size_t stored = 0;
    check(codes_get_size(handle_.get(), "values", &stored), "values");
    if (stored != count)
      throw InputError("{} is corrupt: a message has {} values for {} points", *origin_, stored, count);
    std::vector<double> all(count);
    check(codes_set_double(handle_.get(), "missingValue", kMissingValue), "missingValue");
    check(codes_get_double_array(handle_.get(), "values", all.data(), &count), "values");
    return all;
  }

  /// The values at these points.
  [[nodiscard]] std::vector<double> values_at(const std::vector<size_t>& points, size_t count) const {
    std::vector<double> picked(points.size());
    const long bits =
        text("packingType") == "grid_ccsds" && integer("bitmapPresent") == 0 ? integer("bitsPerValue") : 0;
    if (bits <= 8 || bits > 16 || points.empty() || std::cmp_not_equal(integer("numberOfValues"), count)) {
      const std::vector<double> all = values(count);
      std::ranges::transform(points, picked.begin(), [&](size_t point) { return all[point]; });
      return picked;
    }
    const void* message = nullptr;
    size_t size = 0;
    check(codes_get_message(handle_.get(), &message, &size), "message");
    const auto parameter = [&](const char* key) { return static_cast<unsigned>(integer(key)); };
    const size_t last = std::ranges::max(points);
    const std::vector<uint16_t> packed =
        unpack_ccsds(std::string_view(static_cast<const char*>(message), size)
                         .substr(std::min<size_t>(integer("offsetBeforeData"), size)),
                     {parameter("bitsPerValue"), parameter("ccsdsBlockSize"), parameter("ccsdsRsi"),
                      parameter("ccsdsFlags")},
                     last + 1);
    if (packed.size() <= last) throw InputError("{} is corrupt: a message cannot be unpacked", *origin_);
    const double reference = number("referenceValue");
    const double binary = std::exp2(number("binaryScaleFactor"));
    const double decimal = std::pow(10, -number("decimalScaleFactor"));
    std::ranges::transform(points, picked.begin(),
                           [&](size_t point) { return (packed[point] * binary + reference) * decimal; });
    return picked;
  }

 private:
  void check(int status, const char* key) const {
    if (status != 0)
      throw InputError("{}: cannot read a message's {}: {}", *origin_, key, codes_get_error_message(status));
  }

  std::unique_ptr<codes_handle, decltype(&codes_handle_delete)> handle_;
  const std::string* origin_;
};

/// Reads fields in order. NCEP packs several in one message, and the library's state for that is global.
class GribStream {
 public:
  GribStream(const FieldFile& file, long offset)
      : origin_(file.origin), stream_(std::fopen(file.path.c_str(), "rbe"), close) {
    if (!stream_ || std::fseek(stream_.get(), offset, SEEK_SET) != 0)
      throw InputError("cannot read {}", origin_);
    codes_grib_multi_support_on(nullptr);
    codes_set_codes_assertion_failed_proc(
        [](const char* message) { throw InputError("a GRIB message is corrupt: {}", message); });
  }

  /// False at the end.
  Grib next() {
    int status = 0;
    Grib field(codes_handle_new_from_file(nullptr, stream_.get(), PRODUCT_GRIB, &status), origin_);
    if (status != 0) {
      throw InputError("{} is cut short or corrupt ({}); download it again", origin_,
                       codes_get_error_message(status));
    }
    return field;
  }

  [[nodiscard]] long position() const { return std::ftell(stream_.get()); }

 private:
  static void close(FILE* stream) {
    codes_grib_multi_support_reset_file(nullptr, stream);
    std::fclose(stream);
  }

  static inline std::mutex mutex;
  std::unique_lock<std::mutex> lock_{mutex};
  const std::string& origin_;
  std::unique_ptr<FILE, decltype(&close)> stream_;
};

struct GribGrid {
  FieldFile file;
  std::shared_ptr<const Cut> cut;
  size_t points;
  size_t row_step;
  size_t column_step;

  /// The field after `skipped` others in the message at `offset`.
  [[nodiscard]] Array read(long offset, int skipped) const {
    const Grib field = [&] {
      GribStream stream(file, offset);
      for (int other = 0; other < skipped; ++other) stream.next();
      return stream.next();
    }();
    if (!field) throw InputError("{} changed while it was being read", file.origin);
    std::vector<size_t> wanted;
    for (const size_t row : cut->rows) {
      for (const size_t column : cut->columns) wanted.push_back(row * row_step + column * column_step);
    }
    Array map(cut->grid.shape());
    std::ranges::transform(field.values_at(wanted, points), map.values.begin(), [](double value) {
      return value == kMissingValue ? kMissing : static_cast<float>(value);
    });
    return map;
  }
};

std::vector<double> even_axis(double first, double last, long count) {
  std::vector<double> axis(count, first);
  for (long node = 1; node < count; ++node)
    axis[node] += (last - first) * static_cast<double>(node) / static_cast<double>(count - 1);
  return axis;
}

GribGrid grid_of(const Grib& field, const FieldFile& file, const Box& box) {
  if (field.text("gridType") != "regular_ll" || field.text("alternativeRowScanning") == "1") {
    throw InputError(
        "{}: '{}' is on a {} grid; regrid it to a regular latitude-longitude one, as with cdo remapbil",
        file.origin, field.text("cfVarName"), field.text("gridType"));
  }
  const long columns = field.integer("Ni");
  const long rows = field.integer("Nj");
  if (columns < 1 || rows < 1 || columns > kMostPoints / rows) {
    throw InputError("{}: a grid of {} x {} is empty or over the limit of {} points", file.origin, rows,
                     columns, kMostPoints);
  }
  const double first = field.number("longitudeOfFirstGridPointInDegrees");
  double last = field.number("longitudeOfLastGridPointInDegrees");
  const double eastwards = field.integer("iScansNegatively") == 0 ? 1 : -1;
  if (columns > 1 && (last - first) * eastwards <= 0) last += 360 * eastwards;
  const auto latitudes = even_axis(field.number("latitudeOfFirstGridPointInDegrees"),
                                   field.number("latitudeOfLastGridPointInDegrees"), rows);
  const bool by_column = field.integer("jPointsAreConsecutive") != 0;
  return {file,
          std::make_shared<const Cut>(cut_out(latitudes, even_axis(first, last, columns), box, file.origin)),
          static_cast<size_t>(rows * columns), static_cast<size_t>(by_column ? 1 : columns),
          static_cast<size_t>(by_column ? rows : 1)};
}

/// The library skips what is not a message. Padding and bulletin headings are short, and have no end mark.
void refuse_lost_message(std::string_view gap, const FieldFile& file, long offset) {
  if (gap.size() > 8192 || gap.find("7777") != std::string_view::npos) {
    throw InputError("{} is corrupt: {} bytes at {} belong to no message; download it again", file.origin,
                     gap.size(), offset);
  }
}

FieldKey key_of(const Grib& field) {
  FieldKey key{.time = field.time("validityDate", "validityTime"),
               .run = field.time("dataDate", "dataTime"),
               .preliminary = field.text("experimentVersionNumber") == "0005"};
  const std::string level_type = field.text("typeOfLevel");
  if (level_type == "isobaricInhPa") key.level_hpa = field.number("level");
  if (level_type == "isobaricInPa") key.level_hpa = field.number("level") / 100;
  if (field.has("number")) key.member = static_cast<int>(field.integer("number"));
  return key;
}

}  // namespace

std::vector<Field> scan_grib(const FieldFile& file, const FieldFilter& filter) {
  std::map<std::string, std::shared_ptr<const GribGrid>> grids;
  std::map<std::string, std::shared_ptr<const FieldSource>> sources;
  std::vector<Field> fields;
  GribStream stream(file, 0);
  const MappedFile mapped(file.path);
  long read_to = 0;
  long offset = -1;
  int skipped = 0;
  while (const Grib field = stream.next()) {
    const long previous = std::exchange(offset, field.integer("offset"));
    skipped = previous == offset ? skipped + 1 : 0;
    if (offset > read_to)
      refuse_lost_message(mapped.bytes().substr(read_to, offset - read_to), file, read_to);
    read_to = stream.position();
    FieldSource source{file.file, file.origin, field.text("cfVarName"), "", field.text("units"), "", nullptr};
    if (!filter.variable(source)) continue;
    const std::string grid_hash = field.text("md5GridSection");
    auto& grid = grids[grid_hash];
    if (!grid) grid = std::make_shared<const GribGrid>(grid_of(field, file, filter.box));
    source.cut = grid->cut;
    auto& shared = sources[grid_hash + source.variable + source.units];
    if (!shared) shared = std::make_shared<const FieldSource>(std::move(source));
    if (const FieldKey key = key_of(field); filter.map(*shared, key)) {
      fields.push_back({shared, key, [grid, offset, skipped] { return grid->read(offset, skipped); }});
    }
  }
  refuse_lost_message(mapped.bytes().substr(read_to), file, read_to);
  return fields;
}

}  // namespace dart
