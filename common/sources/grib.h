#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/sources/grib_messages.h"

struct grib_handle;

namespace dart {

/// One field of a GRIB file, as ecCodes decodes it. A key that cannot be read is an InputError.
class Grib {
 public:
  Grib(const GribSections& sections, const std::string& origin);
  Grib(const Grib&) = delete;
  Grib& operator=(const Grib&) = delete;
  ~Grib();

  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] bool has(const char* key) const;
  [[nodiscard]] long integer(const char* key) const;
  [[nodiscard]] double number(const char* key) const;

  /// Empty if it is not defined.
  [[nodiscard]] std::string text(const char* key) const;

  /// For a key that only says how others are read, like stepUnits.
  void set(const char* key, long value) const;

  /// The values at these of its `count` points, with NaN for a missing one.
  [[nodiscard]] std::vector<double> values_at(const std::vector<size_t>& points, size_t count) const;

 private:
  [[nodiscard]] std::vector<double> values(size_t count) const;
  [[nodiscard]] std::vector<double> unpack(const std::vector<size_t>& places) const;
  [[nodiscard]] bool holds_its_groups() const;
  [[nodiscard]] std::string_view bytes_from(const char* offset_key) const;
  [[noreturn]] void refuse_data() const;
  void check(int status, const char* key) const;

  std::string message_;
  const std::string& origin_;
  grib_handle* handle_;
};

}  // namespace dart
