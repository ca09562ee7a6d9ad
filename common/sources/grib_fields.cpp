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
#include "common/sources/png_packing.h"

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
    const std::string packing = text("packingType");
    const bool is_png = packing == "grid_png";
    const long bits =
        (is_png || packing == "grid_ccsds") && integer("bitmapPresent") == 0 ? integer("bitsPerValue") : 0;
    if (!(is_png ? bits > 0 && bits % 8 == 0 : bits > 8 && bits <= 16) || points.empty() ||
        std::cmp_not_equal(integer("numberOfValues"), count)) {
      const std::vector<double> all = values(count);
      std::ranges::transform(points, picked.begin(), [&](size_t point) { return all[point]; });
      return picked;
    }
    const void* message = nullptr;
    size_t size = 0;
    check(codes_get_message(handle_.get(), &message, &size), "message");
    const std::string_view data = std::string_view(static_cast<const char*>(message), size)
                                      .substr(std::min<size_t>(integer("offsetBeforeData"), size));
    if (is_png) {
      picked = unpack_png(data, points, *origin_);
    } else {
      const auto parameter = [&](const char* key) { return static_cast<unsigned>(integer(key)); };
      const size_t last = std::ranges::max(points);
      const std::vector<uint16_t> packed =
          unpack_ccsds(data,
                       {parameter("bitsPerValue"), parameter("ccsdsBlockSize"), parameter("ccsdsRsi"),
                        parameter("ccsdsFlags")},
                       last + 1);
      if (packed.size() <= last) throw InputError("{} is corrupt: a message cannot be unpacked", *origin_);
      std::ranges::transform(points, picked.begin(), [&](size_t point) { return packed[point]; });
    }
    const double reference = number("referenceValue");
    const double binary = std::exp2(number("binaryScaleFactor"));
    const double decimal = std::pow(10, -number("decimalScaleFactor"));
    for (double& value : picked) value = (value * binary + reference) * decimal;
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

/// The first and the last longitude, in the order of the scan.
std::pair<double, double> longitude_span(const Grib& field) {
  const double first = field.number("longitudeOfFirstGridPointInDegrees");
  const double last = field.number("longitudeOfLastGridPointInDegrees");
  const double eastwards = field.integer("iScansNegatively") == 0 ? 1 : -1;
  return {first, field.integer("Ni") > 1 && (last - first) * eastwards <= 0 ? last + 360 * eastwards : last};
}

ProjectedGrid projected_grid(const Grib& field, size_t rows, size_t columns) {
  ProjectedGrid grid{.rows = rows, .columns = columns};
  const double latitude = field.number("latitudeOfFirstGridPointInDegrees");
  if (field.text("gridType") == "rotated_ll") {
    const auto [first, last] = longitude_span(field);
    grid.grid_mapping = {
        {"grid_mapping_name", "rotated_latitude_longitude"},
        {"grid_north_pole_latitude", fmt::to_string(-field.number("latitudeOfSouthernPoleInDegrees"))},
        {"grid_north_pole_longitude",
         fmt::to_string(field.number("longitudeOfSouthernPoleInDegrees") - 180)}};
    grid.affine = {
        first, (last - first) / static_cast<double>(columns - 1),
        0,     latitude,
        0,     (field.number("latitudeOfLastGridPointInDegrees") - latitude) / static_cast<double>(rows - 1)};
    return grid;
  }
  const auto step = [&](std::initializer_list<const char*> keys) {
    const auto key = std::ranges::find_if(keys, [&](const char* name) { return field.has(name); });
    return field.number(key == keys.end() ? *keys.begin() : *key);
  };
  grid.crs = field.text("projString");
  grid.first_cell = {field.number("longitudeOfFirstGridPointInDegrees"), latitude};
  grid.affine[1] = step({"DxInMetres", "DiInMetres"}) * (field.integer("iScansNegatively") == 0 ? 1 : -1);
  grid.affine[5] = step({"DyInMetres", "DjInMetres"}) * (field.integer("jScansPositively") == 0 ? -1 : 1);
  return grid;
}

GribGrid grid_of(const Grib& field, const FieldFile& file, const FieldFilter& filter) {
  const std::string type = field.text("gridType");
  const bool is_projected =
      filter.project && (type == "lambert" || type == "polar_stereographic" || type == "mercator" ||
                         (type == "rotated_ll" && field.number("angleOfRotationInDegrees") == 0));
  if ((type != "regular_ll" && !is_projected) || field.text("alternativeRowScanning") == "1") {
    throw InputError(
        "{}: '{}' is on a {} grid; regrid it to a regular latitude-longitude one, as with cdo remapbil",
        file.origin, field.text("cfVarName"), type);
  }
  const long columns = field.integer("Ni");
  const long rows = field.integer("Nj");
  if (columns < 1 || rows < 1 || columns > kMostPoints / rows) {
    throw InputError("{}: a grid of {} x {} is empty or over the limit of {} points", file.origin, rows,
                     columns, kMostPoints);
  }
  const auto cut = [&] {
    if (is_projected) return filter.project(projected_grid(field, rows, columns), file.origin);
    const auto [first, last] = longitude_span(field);
    const auto latitudes = even_axis(field.number("latitudeOfFirstGridPointInDegrees"),
                                     field.number("latitudeOfLastGridPointInDegrees"), rows);
    return std::make_shared<const Cut>(
        cut_out(latitudes, even_axis(first, last, columns), filter.box, file.origin));
  };
  const bool by_column = field.integer("jPointsAreConsecutive") != 0;
  return {file, cut(), static_cast<size_t>(rows * columns), static_cast<size_t>(by_column ? 1 : columns),
          static_cast<size_t>(by_column ? rows : 1)};
}

/// A parameter of NOAA's MRMS radar mosaic, whose table ecCodes lacks.
struct MrmsProduct {
  std::string name;
  std::string units;
  int hours = 0;  ///< of a total
};

std::optional<MrmsProduct> mrms_product(const Grib& field) {
  if (!field.has("discipline") || field.integer("discipline") != 209) return std::nullopt;
  const long category = field.integer("parameterCategory");
  const long number = field.integer("parameterNumber");
  constexpr std::array kHours{1, 3, 6, 12, 24, 48, 72};  // of each family of estimates
  if (category == 6 && number == 1) return MrmsProduct{"PrecipRate", "mm/h"};
  if (category == 6 && number >= 2 && number <= 43)
    return MrmsProduct{"QPE", "mm", kHours.at((number - 2) % 7)};
  return MrmsProduct{fmt::format("mrms_{}_{}", category, number), ""};
}

/// Zero for an instant.
std::chrono::seconds length_of(const Grib& field) {
  if (const auto product = mrms_product(field)) return std::chrono::hours{product->hours};
  const std::map<long, long> unit_s{{0, 60}, {1, 3600}, {2, 86400}, {13, 1}};
  if (field.text("stepType") == "instant" || !unit_s.contains(field.integer("stepUnits"))) return {};
  return std::chrono::seconds{(field.integer("endStep") - field.integer("startStep")) *
                              unit_s.at(field.integer("stepUnits"))};
}

/// The library skips what is not a message. Padding and bulletin headings are short, and have no end mark.
void refuse_lost_message(std::string_view gap, const FieldFile& file, long offset) {
  if (gap.size() > 8192 || gap.contains("7777")) {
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
  if (const auto length = length_of(field); key.time && length.count() > 0)
    key.period = {*key.time - length, *key.time};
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
    if (source.units == "unknown") source.units.clear();
    if (const auto product = mrms_product(field))
      std::tie(source.variable, source.units) = std::tie(product->name, product->units);
    if (!filter.variable(source)) continue;
    const std::string grid_hash = field.text("md5GridSection");
    auto& grid = grids[grid_hash];
    if (!grid) grid = std::make_shared<const GribGrid>(grid_of(field, file, filter));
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
