#include "common/fields/quantities.h"

#include <algorithm>
#include <array>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

constexpr auto kQuantities = std::to_array<Quantity>({
    {"t", true, "temperature", "K", 120, 360, "air_temperature ta air var130"},
    {"r", true, "relative_humidity", "%", -30, 250, "rh hur rhum var157"},
    {"w", true, "vertical_velocity", "Pa s**-1", -100, 100,
     "omega wap lagrangian_tendency_of_air_pressure var135"},
    {"q", true, "specific_humidity", "kg kg**-1", -0.002F, 0.06F, "hus shum var133"},
    {"u", true, "u_component_of_wind", "m s**-1", -250, 250, "eastward_wind ua uwnd var131"},
    {"v", true, "v_component_of_wind", "m s**-1", -250, 250, "northward_wind va vwnd var132"},
    {"z", true, "geopotential", "m**2 s**-2", -2e4, 6e5, "var129"},
    {"d", true, "divergence", "s**-1", -0.1F, 0.1F, "divergence_of_wind var155"},
    {"vo", true, "vorticity", "s**-1", -0.1F, 0.1F, "atmosphere_relative_vorticity var138"},
    {"pv", true, "potential_vorticity", "K m**2 kg**-1 s**-1", -1, 1, ""},
    {"cc", true, "fraction_of_cloud_cover", "1", -0.01F, 1.01F, ""},
    {"ciwc", true, "specific_cloud_ice_water_content", "kg kg**-1", -0.001F, 0.05F, ""},
    {"clwc", true, "specific_cloud_liquid_water_content", "kg kg**-1", -0.001F, 0.05F, ""},
    {"crwc", true, "specific_rain_water_content", "kg kg**-1", -0.001F, 0.05F, ""},
    {"cswc", true, "specific_snow_water_content", "kg kg**-1", -0.001F, 0.05F, ""},
    {"o3", true, "ozone_mass_mixing_ratio", "kg kg**-1", -0.001F, 0.001F, ""},
    {"ivt", false, "", "kg m**-1 s**-1", -1, 2e4, ""},
    {"viwve", false, "vertical_integral_of_eastward_water_vapour_flux", "kg m**-1 s**-1", -1e4, 1e4,
     "p71.162 p71_162 var71 eastward_atmosphere_water_vapor_transport_across_unit_distance"},
    {"viwvn", false, "vertical_integral_of_northward_water_vapour_flux", "kg m**-1 s**-1", -1e4, 1e4,
     "p72.162 p72_162 var72 northward_atmosphere_water_vapor_transport_across_unit_distance"},
    {"u10", false, "10m_u_component_of_wind", "m s**-1", -150, 150, "10u var_10u var165"},
    {"v10", false, "10m_v_component_of_wind", "m s**-1", -150, 150, "10v var_10v var166"},
    {"u100", false, "100m_u_component_of_wind", "m s**-1", -150, 150, "100u"},
    {"v100", false, "100m_v_component_of_wind", "m s**-1", -150, 150, "100v"},
    {"t2m", false, "2m_temperature", "K", 160, 350, "2t var_2t var167"},
    {"d2m", false, "2m_dewpoint_temperature", "K", 140, 330, "2d var_2d var168"},
    {"skt", false, "skin_temperature", "K", 160, 380, "var235"},
    {"sst", false, "sea_surface_temperature", "K", 250, 330, "var34"},
    {"sp", false, "surface_pressure", "Pa", 2.5e4, 1.2e5, "surface_air_pressure ps var134"},
    {"msl", false, "mean_sea_level_pressure", "Pa", 8e4, 1.2e5,
     "air_pressure_at_mean_sea_level prmsl var151"},
    {"tcwv", false, "total_column_water_vapour", "kg m**-2", -1, 200, "pwat var137"},
    {"tcw", false, "total_column_water", "kg m**-2", -1, 300, "var136"},
    {"tcc", false, "total_cloud_cover", "1", -0.01F, 1.01F, "var164"},
    {"cape", false, "convective_available_potential_energy", "J kg**-1", -10, 1e5, "var59"},
    {"cin", false, "convective_inhibition", "J kg**-1", -5000, 5000, ""},
    {"kx", false, "k_index", "K", -300, 150, ""},
    {"totalx", false, "total_totals_index", "K", -300, 150, ""},
    {"blh", false, "boundary_layer_height", "m", -10, 2e4, "var159"},
    {"tp", false, "total_precipitation", "m", -0.001F, 20, "var228"},
    {"cp", false, "convective_precipitation", "m", -0.001F, 20, "var143"},
    {"orography", false, "geopotential", "m", -12'000, 9000,
     "orog oro elevation elev dem topo topography altitude hsurf surface_altitude surface_geopotential"},
    {"lsm", false, "land_sea_mask", "1", -0.01F, 1.01F,
     "land_mask landmask land sftlf fr_land land_area_fraction land_binary_mask var172"},
});

const Quantity* find_by_any_name(const std::string& name) {
  if (name.empty()) return nullptr;
  const auto found = std::ranges::find_if(kQuantities, [&](const Quantity& quantity) {
    return quantity.name == name || quantity.cds_name == name ||
           std::ranges::count(split(quantity.aliases, " "), name) > 0;
  });
  return found == kQuantities.end() ? nullptr : &*found;
}

}  // namespace

const Quantity* find_quantity(std::string_view name) {
  const auto found = std::ranges::find(kQuantities, name, &Quantity::name);
  return found == kQuantities.end() ? nullptr : &*found;
}

std::string Term::describe() const {
  return level_hpa == 0 ? quantity : fmt::format("{} at {:g} hPa", quantity, level_hpa);
}

Term term_of_predictor(const std::string& name) {
  if (const Quantity* single = find_by_any_name(name); single != nullptr && !single->on_levels) {
    return {std::string(single->name)};
  }
  const size_t digits = name.starts_with("o3") ? 2 : name.find_last_not_of("0123456789") + 1;
  const std::string stem = name.substr(0, digits);
  const Quantity* known = find_by_any_name(stem);
  const auto level = parse_number(name.substr(digits));
  if (level && *level >= 1 && *level <= 1100)
    return {known != nullptr ? std::string(known->name) : stem, *level};
  if (known != nullptr) {
    throw InputError("era5.variables: '{}' needs a level from 1 to 1100 hPa, like {}850", name, stem);
  }
  return {name};
}

std::string quantity_of(const FieldSource& source) {
  const Quantity* known = find_by_any_name(lower(source.variable));
  if (known == nullptr) known = find_by_any_name(source.standard_name);
  return known != nullptr ? std::string(known->name) : lower(source.variable);
}

}  // namespace dart
