#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "common/fields/field.h"

// What the variables in users' files and in CDS requests are called, and what values they can take.
namespace dart {

constexpr double kGravity = 9.80665;  // m/s2, by which a height is a geopotential

struct Quantity {
  std::string_view name;  ///< ECMWF's short name
  bool on_levels;
  std::string_view cds_name;  ///< empty if the CDS does not serve it
  std::string_view units;
  float least;  ///< generous bounds, which catch wrong units and not extremes
  float most;
  std::string_view aliases;  ///< lower-case variable names and CF standard names, between spaces
};

/// Null for one that the table lacks. Such a quantity can be read from files, in their own units.
const Quantity* find_quantity(std::string_view name);

/// A quantity at a level.
struct Term {
  std::string quantity;
  double level_hpa = 0;  ///< 0 off pressure levels

  [[nodiscard]] std::string describe() const;  ///< r at 700 hPa
  auto operator<=>(const Term&) const = default;
};

/// Rain, which ERA5 gives as the depth that fell in the last hour.
inline bool is_total(const Term& term) { return term.quantity == "tp" || term.quantity == "cp"; }

/// ERA5 has no sst over land, and no cin where no parcel can rise freely.
inline bool has_natural_gaps(const Term& term) { return term.quantity == "sst" || term.quantity == "cin"; }

/// rh700 is r at 700 hPa. u10 is the 10 m wind.
Term term_of_predictor(const std::string& name);

/// The short name of what a file's variable holds.
std::string quantity_of(const FieldSource& source);

}  // namespace dart
