#include "stages/era5/cds_request.h"

#include <algorithm>
#include <array>
#include <cmath>
#include "common/core/sha256.h"

namespace dart {
namespace {

constexpr auto kLevelsHpa = std::to_array<double>(
    {1,   2,   3,   5,   7,   10,  20,  30,  50,  70,  100, 125, 150, 175, 200, 225, 250, 300, 350,
     400, 450, 500, 550, 600, 650, 700, 750, 775, 800, 825, 850, 875, 900, 925, 950, 975, 1000});

template <class T>
bool halve(std::set<T> CdsRequest::* list, std::vector<CdsRequest>& pair) {
  std::set<T>& first = pair[0].*list;
  if (first.size() < 2) return false;
  const auto middle = std::next(first.begin(), std::ssize(first) / 2);
  pair[1].*list = {middle, first.end()};
  first.erase(middle, first.end());
  return true;
}

}  // namespace

void CdsRequest::add(Time time, const Term& term) {
  const Quantity* quantity = find_quantity(term.quantity);
  if (quantity == nullptr || quantity->cds_name.empty() || quantity->on_levels != (term.level_hpa > 0)) {
    throw InputError(
        "era5.variables: the CDS name of {} is not known. docs/inputs.md lists the variables that can be "
        "fetched; others can be read from era5.path",
        term.describe());
  }
  if (quantity->on_levels && std::ranges::count(kLevelsHpa, term.level_hpa) == 0) {
    throw InputError("era5.variables: ERA5 has no {}; its levels are {:g}", term.describe(),
                     fmt::join(kLevelsHpa, ", "));
  }
  month = month_start(time);
  days.insert(civil(time).day);
  hours.insert(civil(time).hour);
  quantities.insert(term.quantity);
  if (quantity->on_levels) levels_hpa.insert(term.level_hpa);
}

bool CdsRequest::includes(Time time, const Term& term) const {
  const Civil at = civil(time);
  return month_start(time) == month && days.contains(at.day) && hours.contains(at.hour) &&
         quantities.contains(term.quantity) && (levels_hpa.empty() || levels_hpa.contains(term.level_hpa));
}

size_t CdsRequest::field_count() const {
  return days.size() * hours.size() * quantities.size() * std::max<size_t>(levels_hpa.size(), 1);
}

std::vector<CdsRequest> CdsRequest::halves() const {
  std::vector<CdsRequest> pair(2, *this);
  const bool split = halve(&CdsRequest::days, pair) || halve(&CdsRequest::hours, pair) ||
                     halve(&CdsRequest::quantities, pair) || halve(&CdsRequest::levels_hpa, pair);
  return split ? pair : std::vector<CdsRequest>{};
}

std::string CdsRequest::dataset() const {
  return levels_hpa.empty() ? "reanalysis-era5-single-levels" : "reanalysis-era5-pressure-levels";
}

Json CdsRequest::inputs() const {
  Json json{{"product_type", Json::array({"reanalysis"})},
            {"year", Json::array({std::to_string(civil(month).year)})},
            {"month", Json::array({fmt::format("{:02}", civil(month).month)})},
            {"area", {area.north, area.west, area.south, area.east}},
            {"data_format", "netcdf"},
            {"download_format", "unarchived"}};
  for (const int day : days) json["day"].push_back(fmt::format("{:02}", day));
  for (const int hour : hours) json["time"].push_back(fmt::format("{:02}:00", hour));
  for (const std::string& name : quantities) json["variable"].push_back(find_quantity(name)->cds_name);
  for (const double level : levels_hpa) json["pressure_level"].push_back(fmt::format("{:g}", level));
  return json;
}

std::string CdsRequest::digest() const { return sha256(inputs().dump()).substr(0, 12); }

void to_json(Json& json, const CdsRequest& request) {
  const auto& [north, south, west, east] = request.area;
  json = {{"dataset", request.dataset()},
          {"month", iso(request.month)},
          {"days", request.days},
          {"hours", request.hours},
          {"quantities", request.quantities},
          {"levels_hpa", request.levels_hpa},
          {"area", {north, west, south, east}}};
}

void from_json(const Json& json, CdsRequest& request) {
  const Json& area = json.at("area");
  request = {parse_time(json.at("month").get<std::string>()),
             json.at("days"),
             json.at("hours"),
             json.at("quantities"),
             json.at("levels_hpa"),
             {.north = area.at(0), .south = area.at(2), .west = area.at(1), .east = area.at(3)}};
}

}  // namespace dart
