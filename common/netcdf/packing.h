#pragma once

#include <span>

#include "common/netcdf/netcdf_file.h"

namespace dart {

/// How a variable's stored values become physical ones, by the attributes of the NetCDF conventions.
class Packing {
 public:
  /// A coordinate has no missing values, so a valid range, often left from before a shift, is not applied
  /// to it.
  enum class Kind : char { kData, kCoordinate };

  /// Refuses an attribute that cannot be applied.
  Packing(const NetcdfVariable& variable, Kind kind, const std::string& origin);

  /// With NaN for fill and for values outside the valid range. T is float or double.
  template <class T>
  void unpack(std::vector<T>& values) const;

 private:
  [[nodiscard]] std::vector<double> numbers(const std::string& name, size_t count = 0) const;
  [[nodiscard]] double with_signedness(double stored) const;
  void read_signedness();
  void read_valid_range();
  [[nodiscard]] bool is_physical(const std::string& name, std::span<const double> limits) const;

  template <class T>
  void refuse_stale_range(const std::vector<T>& values) const;

  const NetcdfVariable& variable_;
  const std::string& origin_;
  double scale_ = 1;
  double offset_ = 0;

  // Of an integer type: how many values it has, and the least of them once _Unsigned is applied.
  double states_ = 0;
  double lowest_ = 0;
  bool changes_sign_ = false;

  // In stored units, once _Unsigned is applied.
  std::vector<double> fills_;
  double least_ = -HUGE_VAL;
  double most_ = HUGE_VAL;
};

}  // namespace dart
