#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/arrays/array.h"
#include "common/core/json.h"

namespace dart {

/// The observed quantity that a study learns and scores. By default it is brightness temperature.
///
/// Files hold physical values. Scores are written for events at the low end, so they take values that are
/// *oriented*: negated if the event is at the high end. Models learn values that are oriented and then
/// *transformed*.
struct Target {
  std::string name = "tbb";
  std::string units = "K";
  bool above = false;  ///< an event is at or above a threshold, and otherwise at or below
  double least = 100;  ///< the valid range, with infinity for an open end
  double most = 450;
  /// `none`, `log` or `sqrt`. Or `auto`, until dart-normalize has seen the training split.
  std::string transform = "none";
  double scale = 1;  ///< the transform's unit, which dart-normalize fits
  /// No forecast lies further from the transform's origin. Undoing a logarithm can give any amount, so
  /// dart-normalize sets this to twice the training split's record.
  double reach = HUGE_VAL;

  /// `tbb`, or `rain` as a total or a rate. Any other name gives a quantity with no range.
  static Target named(const std::string& name, const std::string& units);
  /// The preset that a variable of these units holds, if they leave no doubt.
  static std::optional<Target> from_units(std::string_view units);

  /// Brightness temperature is seen at cloud top, and has the paper's defaults.
  [[nodiscard]] bool is_tbb() const { return name == "tbb"; }
  [[nodiscard]] bool is_rain() const { return name == "rain"; }
  /// For a sentence: "brightness temperature", "rain", "rain rate", or the name.
  [[nodiscard]] std::string long_name() const;
  /// CF's; empty where it has none.
  [[nodiscard]] std::string standard_name() const;
  /// A column or key in these units: `threshold_k`, `threshold_mm_h`.
  [[nodiscard]] std::string column(std::string_view stem) const;
  /// "220 K"
  [[nodiscard]] std::string amount(double value) const;
  /// "at or below 220 K"
  [[nodiscard]] std::string event(double threshold) const;

  [[nodiscard]] float sign() const { return above ? -1 : 1; }
  /// Either way between physical and oriented. Never -0.
  [[nodiscard]] double oriented(double value) const { return above ? 0 - value : value; }
  [[nodiscard]] Array oriented(Array values) const;
  /// The end of the range that is furthest from any event, such as no rain.
  [[nodiscard]] double calm_end() const { return above ? least : most; }

  /// Physical to transformed. Events stay at the low end.
  [[nodiscard]] double transformed(double value) const;
  [[nodiscard]] Array transformed(Array values) const;
  /// Transformed to physical, held within the valid range and the reach.
  [[nodiscard]] Array physical(Array values) const;
  /// The value from which the transform counts.
  [[nodiscard]] double origin() const { return std::isfinite(calm_end()) ? calm_end() : 0; }

  bool operator==(const Target&) const = default;
};

void to_json(Json& json, const Target& target);
void from_json(const Json& json, Target& target);

/// The `quantity` of a JSON artifact. One that names none holds brightness temperature.
Target target_in(const Json& artifact);
/// The reverse, so that the files of a study of brightness temperature keep their bytes.
Json with_target(Json artifact, const Target& target);

/// One spelling of the usual units: K, mm, mm/h and mm/day. Others are only trimmed.
std::string plain_units(std::string_view units);

/// The thresholds of events, in physical units.
struct Thresholds {
  Target target;
  std::vector<double> values;
  double headline = 0;  ///< one of them
};

}  // namespace dart
