#include "common/sources/roles.h"

#include <algorithm>
#include <array>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

struct StandIn {
  std::string_view quantity;
  std::string_view variables;   ///< short and standard names, between spaces
  std::string_view level_type;  ///< empty for the quantity's own
  double level = 0;
  int rank = 1;
  std::string_view remark;

  [[nodiscard]] bool names(const std::string& name) const {
    return std::ranges::contains(split(variables, " "), name);
  }
};

// ERA5's CAPE and CIN are of the most unstable parcel in the lowest 350 hPa. So GFS's deepest layer comes
// first, and its surface parcel, which has rank 0, last.
constexpr std::string_view kOf255Hpa = "derived from the most unstable parcel in the lowest 255 hPa";
constexpr std::string_view kOf180Hpa = "derived from the most unstable parcel in the lowest 180 hPa";

constexpr auto kStandIns = std::to_array<StandIn>({
    {"z", "gh hgt zg geopotential_height"},
    {"vo", "absv"},
    {"o3", "o3mr"},
    {"cc", "tcc", "isobaricInhPa"},
    {"t2m", "t", "heightAboveGround", 2},
    {"d2m", "dpt dew_point_temperature", "heightAboveGround", 2},
    {"u10", "u", "heightAboveGround", 10},
    {"v10", "v", "heightAboveGround", 10},
    {"u100", "u", "heightAboveGround", 100},
    {"v100", "v", "heightAboveGround", 100},
    {"t2m", "tas"},
    {"u10", "uas"},
    {"v10", "vas"},
    {"skt", "t", "surface"},
    {"sp", "pres", "surface"},
    {"blh", "hpbl"},
    {"tcc", "avg_tcc"},
    {"cape", "cape", "pressureFromGroundLayer", 25500, -2, kOf255Hpa},
    {"cape", "cape", "pressureFromGroundLayer", 18000, -1, kOf180Hpa},
    {"cape", "mucape", "", 0, 1, "derived from mucape, which runs higher"},
    {"cin", "cin", "pressureFromGroundLayer", 25500, -2, kOf255Hpa},
    {"cin", "cin", "pressureFromGroundLayer", 18000, -1, kOf180Hpa},
    {"cin", "mucin"},
    {"tp", "apcp"},
    {"cp", "acpcp"},
    {"tp", "avg_tprate mtpr avg_prate", "", 0, 2},
    {"cp", "avg_cpr mcpr", "", 0, 2},
    {"tp", "prate tprate", "", 0, 3, "derived from a rate"},
    {"cp", "cpr cprat", "", 0, 3, "derived from a rate"},
});

/// Where ERA5's single-level fields lie, as against layers, cloud decks and the tropopause.
bool is_single_level(const std::string& level_type) {
  constexpr auto kTypes =
      std::to_array<std::string_view>({"", "unknown", "surface", "meanSea", "heightAboveGround", "atmosphere",
                                       "entireAtmosphere", "atmosphereSingleLayer", "mostUnstableParcel"});
  return std::ranges::contains(kTypes, level_type);
}

}  // namespace

std::vector<Role> roles_of(const FieldSource& source, double level_hpa) {
  const std::string own = quantity_of(source);
  std::vector<Role> roles;
  const auto add = [&](const StandIn& row) {
    const Quantity* quantity = find_quantity(row.quantity);
    const bool is_single = quantity != nullptr && !quantity->on_levels;
    if (row.level_type.empty() ? !is_single || is_single_level(source.level_type)
                               : row.level_type == source.level_type && row.level == source.level)
      roles.push_back({{std::string(row.quantity), is_single ? 0 : level_hpa}, row.rank, row.remark});
  };
  add({.quantity = own, .rank = 0});
  for (const StandIn& row : kStandIns) {
    if (row.names(own) || row.names(lower(source.variable)) || row.names(source.standard_name)) add(row);
  }
  return roles;
}

std::vector<Role> roles_at_any_height(const FieldSource& source) {
  std::vector<Role> roles;
  for (const StandIn& row : kStandIns) {
    if (row.level > 0 && row.level_type == source.level_type && row.names(quantity_of(source)))
      roles.push_back({{std::string(row.quantity)}});
  }
  return roles;
}

std::string_view remark_on(const Role& role, const FieldSource& source) {
  const bool is_of_parcel = role.term.quantity == "cape" || role.term.quantity == "cin";
  return is_of_parcel && source.level_type == "surface" && source.producer.contains("NCEP")
             ? "derived from the surface parcel"
             : role.remark;
}

std::string describe_variable(const FieldSource& source) {
  std::string words = fmt::format("'{}'", excerpt(source.variable));
  if (source.level_type.empty() || source.level_type.starts_with("isobaricIn")) return words;
  words += " on the level " + excerpt(source.level_type);
  return source.level == 0 ? words : fmt::format("{} {:g}", words, source.level);
}

}  // namespace dart
