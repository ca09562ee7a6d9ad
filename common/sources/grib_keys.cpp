#include "common/sources/grib_keys.h"

#include <algorithm>
#include <array>
#include <map>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

using namespace std::chrono_literals;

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

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::contains(words, word);
}

std::string ending_by_template(const Grib& field) {
  if (field.has("probabilityType")) return "_probability";
  if (field.has("percentileValue")) return "_percentile";
  if (field.has("derivedForecast")) {
    const long kind = field.integer("derivedForecast");  // code table 4.7
    if (kind >= 2 && kind <= 4) return "_ensemble_spread";
    return kind <= 1 || kind == 6 ? "" : "_ensemble_statistic";
  }
  const bool is_extreme =
      field.has("spatialProcessing") && is_among(field.text("statisticalProcess"), {"2", "3", "max", "min"});
  return is_extreme ? "_area_extreme" : "";
}

/// Probabilities, spreads and the like share the parameter of the quantity that they describe, so they need
/// names of their own.
std::string derived_ending(const Grib& field) {
  if (field.integer("edition") == 2) {
    // A key that a message lacks is slow to look for, so the templates of plain fields are not searched.
    constexpr std::array kPlainTemplates{0L, 1L, 8L, 11L};
    if (!std::ranges::contains(kPlainTemplates, field.integer("productDefinitionTemplateNumber"))) {
      if (std::string ending = ending_by_template(field); !ending.empty()) return ending;
    }
    const long process = field.has("typeOfGeneratingProcess") ? field.integer("typeOfGeneratingProcess") : 0;
    if (process == 5) return "_probability";  // code table 4.3
    if (process == 6 || process == 7) return "_error";
  }
  const std::string type = field.text("marsType");
  if (is_among(type, {"ep", "fp"})) return "_probability";
  if (is_among(type, {"ef", "ea"})) return "_error";
  if (is_among(type, {"es", "ses", "taes", "cs", "fcstdev"})) return "_ensemble_spread";
  return is_among(type, {"efi", "efic", "sot", "pb", "pd", "cd", "fcmax", "fcmin"}) ? "_ensemble_statistic"
                                                                                    : "";
}

Time time_of(const Grib& field, const Civil& parts) {
  if (const std::optional<Time> time = make_time(parts)) return *time;
  throw InputError("{}: a message has the date {}-{}-{} {}:{:02}, which does not exist", field.origin(),
                   parts.year, parts.month, parts.day, parts.hour, parts.minute);
}

Time reference_time(const Grib& field) {
  const auto date = static_cast<int>(field.integer("dataDate"));
  const auto clock = static_cast<int>(field.integer("dataTime"));
  return time_of(field, {date / 10000, date / 100 % 100, date % 100, clock / 100, clock % 100});
}

Time end_of_interval(const Grib& field) {
  const auto part = [&](const std::string& name) {
    return static_cast<int>(field.integer((name + "OfEndOfOverallTimeInterval").c_str()));
  };
  return time_of(field, {part("year"), part("month"), part("day"), part("hour"), part("minute")});
}

Period month_around(Time time) {
  return {month_start(time), month_start(month_start(time) + std::chrono::days{31})};
}

std::chrono::seconds step_unit(const Grib& field) {
  static const std::map<long, std::chrono::seconds> kUnits{
      {0, 1min}, {1, 1h}, {2, 24h}, {10, 3h}, {11, 6h}, {12, 12h}, {13, 1s}, {14, 15min}, {15, 30min}};
  // In edition 1 ecCodes counts in hours until it is told otherwise. Its code table 4 has 1, 15 and 30
  // minutes.
  if (field.integer("edition") == 1 &&
      std::ranges::contains(std::array{0L, 13L, 14L}, field.integer("unitOfTimeRange")))
    field.set("stepUnits", 0);
  const auto unit = kUnits.find(field.integer("stepUnits"));
  if (unit == kUnits.end()) {
    throw InputError("{}: a message's stepUnits is '{}', which is no fixed time; give steps in hours",
                     field.origin(), field.text("stepUnits"));
  }
  return unit->second;
}

/// The valid time is the start and the step, as in cfgrib.
void read_times(const Grib& field, FieldKey& key, FieldSource& source) {
  const Time run = reference_time(field);
  const std::chrono::seconds unit = step_unit(field);
  const Time time = run + field.integer("endStep") * unit;
  const std::string step_type = field.text("stepType");
  key.run = run;
  key.time = time;
  key.statistic = statistic_of_step_type(step_type);
  if (key.statistic != Statistic::kNone) {
    source.statistic_origin = fmt::format("stepType '{}'", step_type);
    // Of nested ranges, the steps describe only the innermost.
    const bool is_nested = field.has("numberOfTimeRanges") && field.integer("numberOfTimeRanges") > 1;
    const Period period{run + field.integer("startStep") * unit, is_nested ? end_of_interval(field) : time};
    if (period.end > period.start) key.period = period;
    // avgua, avgad and the like are means of many analyses or forecasts, and their steps are those of each
    // one.
    if (step_type.starts_with("avg") && step_type != "avg" && field.integer("edition") == 1)
      key.period = month_around(run);
  }
  if (const auto product = mrms_product(field); product && product->hours > 0) {
    key.statistic = Statistic::kSum;
    key.period = {time - std::chrono::hours{product->hours}, time};
  }
  if (const std::string stream = field.text("marsStream");
      is_among(stream, {"moda", "mnth", "edmo", "edmm", "msmm", "mmsa", "wamd", "wamo"})) {
    key.statistic = Statistic::kMean;
    key.period = month_around(run);
    source.statistic_origin = fmt::format("the monthly stream '{}'", stream);
  }
  // ERA5 takes its rain and CAPE from short forecasts, which make it no forecast.
  if (time > run && time - run <= 18h && run.time_since_epoch() % 12h == 6h &&
      field.text("marsClass") == "ea")
    key.run = time;
}

std::string producer_of(const Grib& field) {
  const std::string centre = field.text("centreDescription");
  const std::string process = field.text("generatingProcessIdentifier");
  // GFS is process 96, but numbers its analyses apart.
  return centre + ", process " +
         (centre.contains("NCEP") && is_among(process, {"81", "82"}) ? "96" : process);
}

}  // namespace

FieldSource outline_of(const Grib& field, const FieldFile& file) {
  FieldSource source{.file = file.file,
                     .origin = file.origin,
                     .variable = field.text("cfVarName") + derived_ending(field),
                     .units = field.text("units"),
                     .level_type = field.text("typeOfLevel")};
  if (source.units == "unknown") source.units.clear();
  if (const auto product = mrms_product(field))
    std::tie(source.variable, source.units) = std::tie(product->name, product->units);
  if (source.level_type == "heightAboveGround" || source.level_type.ends_with("Layer")) {
    const auto level = [&](const char* key) { return parse_number(field.text(key)).value_or(0); };
    source.level = std::max(level("topLevel"), level("bottomLevel"));
  }
  if (source.level_type == "pressureFromGroundLayer" && field.integer("edition") == 1) source.level *= 100;
  return source;
}

FieldKey key_of(const Grib& field, FieldSource& source) {
  FieldKey key{.preliminary = field.text("experimentVersionNumber") == "0005"};
  read_times(field, key, source);
  if (source.level_type == "isobaricInhPa") key.level_hpa = field.number("level");
  if (source.level_type == "isobaricInPa") key.level_hpa = field.number("level") / 100;
  if (field.has("number")) key.member = static_cast<int>(field.integer("number"));
  if (key.member == 0 && field.text("marsType") == "em") key.member.reset();  // the ensemble's mean
  // The accumulation of a rate is its integral over time.
  if (constexpr std::string_view kPerSecond = " s**-1";
      key.statistic == Statistic::kSum && source.units.ends_with(kPerSecond))
    source.units.resize(source.units.size() - kPerSecond.size());
  source.producer = producer_of(field);
  return key;
}

}  // namespace dart
