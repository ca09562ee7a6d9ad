#include "stages/observe/conversion.h"

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/valid_values.h"
#include "common/sources/units.h"

namespace dart {
namespace {

/// The usual units are told apart without loading the database of units.
std::optional<float> converted(float value, const std::string& from, const std::string& to) {
  const auto is_usual = [](const std::string& units) {
    return units == "mm" || units == "mm/h" || units == "K";
  };
  if (from != to && is_usual(from) && is_usual(to)) return std::nullopt;
  return convert_units(from, to, {&value, 1}) ? std::optional(value) : std::nullopt;
}

bool is_rate(const std::string& units) { return converted(1, plain_units(units), "mm/h").has_value(); }

}  // namespace

bool is_depth(const std::string& units) { return converted(1, plain_units(units), "mm").has_value(); }

Conversion::Conversion(const std::string& units, const Target& quantity, const FieldSource& source,
                       const std::string& reference)
    : quantity_(quantity), units_(plain_units(units)) {
  const std::string wanted = plain_units(quantity.units);
  if (units.empty() && (quantity.is_rain() || !wanted.empty())) {
    throw InputError(
        "{} does not give the units of '{}'; state them in observations.quantity.units, like mm or mm/h",
        source.origin, source.variable);
  }
  if (quantity.is_rain() && !is_depth(units) && !is_rate(units)) {
    throw InputError(
        "{}: '{}' is in '{}', which is no total or rate of rain; check observations.variable and the units",
        source.origin, source.variable, excerpt(units));
  }
  if (!converted(1, units_, wanted)) {
    if (quantity.is_rain()) {
      throw InputError(
          "{} holds a {} in {}, and {} a {} in {}. A rate and a total cannot be mixed; keep one kind",
          source.origin, is_rate(units) ? "rate" : "total", excerpt(units), reference,
          is_rate(units) ? "total" : "rate", excerpt(wanted));
    }
    throw InputError(
        "{}: '{}' is in '{}', which cannot be converted to the '{}' of {}; check observations.variable and "
        "observations.quantity",
        source.origin, source.variable, excerpt(units), excerpt(wanted), quantity.long_name());
  }
  constexpr float kDrizzle = 0.02F;
  if (quantity.is_rain()) {
    slack_ = converted(kDrizzle, is_rate(units) ? "mm/h" : "mm", wanted).value_or(0);
  } else if (std::isfinite(quantity.most - quantity.least) && !quantity.is_tbb()) {
    slack_ = static_cast<float>((quantity.most - quantity.least) / 65'000);
  }
}

void Conversion::apply(std::span<float> values, const FieldSource& source) const {
  drop_fill_values(values);
  if (const std::string wanted = plain_units(quantity_.units); units_ != wanted) {
    // Flags are whole numbers in the file's units, and could pass for values in ours.
    Target own = quantity_;
    own.units = units_;
    const auto slack = static_cast<double>(slack_);
    for (const auto& [end, widened] :
         {std::pair(&own.least, own.least - slack), std::pair(&own.most, own.most + slack)}) {
      if (std::isfinite(*end)) *end = *converted(static_cast<float>(widened), wanted, units_);
    }
    keep_valid(values, own, source);
    convert_units(units_, wanted, values);
  }
  const auto least = static_cast<float>(quantity_.least);
  const auto most = static_cast<float>(quantity_.most);
  for (float& value : values) {
    value = value < least && value >= least - slack_ ? least : value;
    value = value > most && value <= most + slack_ ? most : value;
  }
  keep_valid(values, quantity_, source);
}

}  // namespace dart
