#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/arrays/grid.h"
#include "common/core/file.h"

namespace dart {

struct NewAttribute {
  std::string name;
  std::variant<std::string, int16_t, int32_t, float, double> value;  ///< empty text is left out
};

struct NewVariable {
  std::string name;
  std::vector<std::string> dimensions;
  std::variant<std::span<const int16_t>, std::span<const int32_t>, std::span<const int64_t>,
               std::span<const float>, std::span<const double>, std::span<const char* const>>
      values;
  std::vector<NewAttribute> attributes;
  Shape chunk = {};  ///< deflated in chunks of this shape; NetCDF-4 only
};

/// A whole NetCDF file, described as data. It borrows the values.
struct NewNetcdf {
  std::vector<std::pair<std::string, size_t>> dimensions;
  std::vector<NewVariable> variables;
  std::vector<NewAttribute> attributes;

  /// Adds CF latitude and longitude axes under these names.
  void add_grid(const Grid& grid, const std::string& latitude = "latitude",
                const std::string& longitude = "longitude");

  /// The classic format, whose bytes depend on nothing but the content, and which opens many times faster.
  [[nodiscard]] std::string classic_bytes() const;
  [[nodiscard]] std::string netcdf4_bytes() const;
};

/// A NetCDF-4 file that is too large to hold. Float variables that came with no values are filled in by
/// `put`.
class NetcdfStream {
 public:
  NetcdfStream(const NewNetcdf& content, const fs::path& path);
  NetcdfStream(const NetcdfStream&) = delete;
  NetcdfStream& operator=(const NetcdfStream&) = delete;
  ~NetcdfStream();

  /// All the values at these indices of the variable's first axes.
  void put(const std::string& variable, Shape start, std::span<const float> values) const;
  void finish();

 private:
  fs::path path_;
  int file_ = -1;
};

}  // namespace dart
