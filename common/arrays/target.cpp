#include "common/arrays/target.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "common/core/text.h"

namespace dart {
namespace {

double bent(double distance, bool by_log) {
  return std::copysign(by_log ? std::log1p(std::abs(distance)) : std::sqrt(std::abs(distance)), distance);
}

double unbent(double value, bool by_log) {
  return std::copysign(by_log ? std::expm1(std::abs(value)) : value * value, value);
}

bool bends(const Target& target) { return target.transform == "log" || target.transform == "sqrt"; }

}  // namespace

std::string plain_units(std::string_view units) {
  static const std::map<std::string, std::string_view> kSpellings{
      {"K", "k degk kelvin kelvins degreek degreesk degreeskelvin"},
      {"mm", "mm millimeter millimeters millimetre millimetres kgm-2 kg/m2"},
      {"mm/h", "mm/h mm/hr mm/hour mmh-1 mmhr-1 mmhour-1 kgm-2h-1 kgm-2hr-1"},
      {"mm/day", "mm/day mm/d mmday-1 mmd-1 kgm-2d-1 kgm-2day-1"},
      {"kg m-2 s-1", "kgm-2s-1 kg/m2/s"}};
  std::string bare = lower(trim(units));
  std::erase_if(bare, [](char letter) { return std::string_view(" *^_.").contains(letter); });
  for (const auto& [plain, spellings] : kSpellings) {
    if (std::ranges::contains(split(spellings, " "), bare)) return plain;
  }
  return std::string(trim(units));
}

Target Target::named(const std::string& name, const std::string& units) {
  if (name == "tbb") return {};
  if (name != "rain") return {name, units, true, -HUGE_VAL, HUGE_VAL, "auto"};
  // The wettest day on record had 1,825 mm, but a total may be a year's. Above these lie only fill values.
  const std::string plain = units.empty() ? "mm" : plain_units(units);
  return {name, plain, true, 0, plain == "mm" ? 9000.0 : 3000.0, "log"};
}

std::optional<Target> Target::from_units(std::string_view units) {
  const std::string plain = plain_units(units);
  if (plain == "K") return Target();
  if (plain == "mm" || plain == "mm/h" || plain == "mm/day" || plain == "kg m-2 s-1")
    return named("rain", plain);
  return std::nullopt;
}

std::string Target::long_name() const {
  if (is_tbb()) return "brightness temperature";
  return is_rain() && (units.contains('/') || units.ends_with("-1")) ? "rain rate" : name;
}

std::string Target::standard_name() const {
  if (is_tbb()) return "toa_brightness_temperature";
  if (!is_rain()) return "";
  if (units == "kg m-2 s-1") return "precipitation_flux";
  if (units == "mm" || units == "m") return "lwe_thickness_of_precipitation_amount";
  return units.starts_with("mm/") ? "lwe_precipitation_rate" : "";
}

std::string Target::column(std::string_view stem) const {
  std::string text = std::string(stem) + "_";
  for (const char letter : units == "%" ? "percent" : lower(units)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      text += letter;
    } else if (!text.ends_with('_')) {
      text += '_';
    }
  }
  if (text.ends_with('_')) text.pop_back();
  return text;
}

std::string Target::amount(double value) const {
  return fmt::format("{:g}{}", value, units.empty() || units == "1" ? "" : " " + units);
}

std::string Target::event(double threshold) const {
  return fmt::format("at or {} {}", above ? "above" : "below", amount(threshold));
}

Array Target::oriented(Array values) const {
  if (!above) return values;
  for (float& value : values.values) value = 0 - value;
  return values;
}

double Target::transformed(double value) const {
  return oriented(bends(*this) ? bent((value - origin()) / scale, transform == "log") : value);
}

Array Target::transformed(Array values) const {
  if (!bends(*this)) return oriented(std::move(values));
  const bool by_log = transform == "log";
  const double from = origin();
  for (float& value : values.values) {
    // Most pixels of such a quantity are missing or at its origin.
    if (!std::isnan(value))
      value = value == from ? 0 : static_cast<float>(bent((value - from) / scale, by_log));
  }
  return oriented(std::move(values));
}

Array Target::physical(Array values) const {
  values = oriented(std::move(values));
  const bool by_log = transform == "log";
  const double from = origin();
  for (float& value : bends(*this) ? values.values : std::span<float>())
    value = static_cast<float>(from + std::clamp(scale * unbent(value, by_log), -reach, reach));
  const auto low = static_cast<float>(least);
  const auto high = static_cast<float>(most);
  for (float& value : values.values) value = value < low ? low : (value > high ? high : value);
  return values;
}

void to_json(Json& json, const Target& target) {
  json = {{"name", target.name},
          {"units", target.units},
          {"event", target.above ? "above" : "below"},
          {"transform", target.transform},
          {"scale", target.scale}};
  if (std::isfinite(target.reach)) json["reach"] = target.reach;
  if (std::isfinite(target.least)) json["least"] = target.least;
  if (std::isfinite(target.most)) json["most"] = target.most;
}

void from_json(const Json& json, Target& target) {
  target = {json.at("name"),
            json.at("units"),
            json.at("event") == "above",
            json.value("least", -HUGE_VAL),
            json.value("most", HUGE_VAL),
            json.at("transform"),
            json.at("scale"),
            json.value("reach", HUGE_VAL)};
}

Target target_in(const Json& artifact) { return artifact.value("quantity", Target()); }

Json with_target(Json artifact, const Target& target) {
  if (target != Target()) artifact["quantity"] = target;
  return artifact;
}

}  // namespace dart
