#include "common/sources/units.h"

#include <udunits2.h>

#include <cmath>
#include <map>
#include <memory>
#include <mutex>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

bool convert(const std::string& from, const std::string& to, std::span<float> values) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  ut_set_error_message_handler(ut_ignore);
  static ut_system* const kSystem = ut_read_xml(nullptr);
  if (kSystem == nullptr) throw Error("cannot load the UDUNITS database; name it in UDUNITS2_XML_PATH");
  using Unit = std::unique_ptr<ut_unit, decltype(&ut_free)>;
  const Unit source{ut_parse(kSystem, from.c_str(), UT_UTF8), ut_free};
  const Unit target{ut_parse(kSystem, to.c_str(), UT_UTF8), ut_free};
  // The library would also take a unit to its reciprocal.
  const Unit ratio{ut_divide(source.get(), target.get()), ut_free};
  const std::unique_ptr<cv_converter, decltype(&cv_free)> converter{
      ut_get_converter(source.get(), target.get()), cv_free};
  if (!converter || ut_is_dimensionless(ratio.get()) == 0) return false;
  cv_convert_floats(converter.get(), values.data(), values.size(), values.data());
  return true;
}

/// GRIB's tables spell some units in ways of their own.
std::string spelt_plainly(const std::string& units) {
  static const std::map<std::string, std::string> kSpellings{{"(0 - 1)", "1"},
                                                             {"(0-1)", "1"},
                                                             {"proportion", "1"},
                                                             {"fraction", "1"},
                                                             {"~", "1"},
                                                             {"numeric", "1"},
                                                             {"dimensionless", "1"},
                                                             {"gpm", "m"},
                                                             {"gpdm", "dam"},
                                                             {"m of water equivalent", "m"}};
  const auto found = kSpellings.find(lower(trim(units)));
  return found == kSpellings.end() ? std::string(trim(units)) : found->second;
}

bool convert_to(const Term& term, const std::string& from, const std::string& to, std::span<float> values) {
  // These are sums of differences, so no zero is shifted.
  if (term.quantity == "kx" || term.quantity == "totalx") return convert(from, to, {});
  if (convert_units(from, to, values)) return true;
  if (is_total(term)) return convert_units(from, to + "/h", values);
  return term.quantity == "z" && convert(fmt::format("{} m s-2 ({})", kGravity, from), to, values);
}

}  // namespace

bool convert_units(const std::string& from, const std::string& to, std::span<float> values) {
  const auto as_depth = [](const std::string& units) { return "(" + units + ")/(1000 kg m-3)"; };
  return from == to || convert(from, to, values) || convert(as_depth(from), to, values) ||
         convert(from, as_depth(to), values);
}

bool is_rate_of_rain(const std::string& units) {
  return !units.empty() && units != "m" && convert_units(units, "m/h", {});
}

void match_units(const std::string& units, const FieldSource& source, std::span<float> values) {
  if (units.empty() || source.units.empty() ||
      convert_units(spelt_plainly(source.units), spelt_plainly(units), values))
    return;
  throw InputError("{}: '{}' is in '{}', which cannot be converted to the '{}' that it has in the study",
                   source.origin, source.variable, excerpt(source.units), excerpt(units));
}

void settle_units(const Term& term, const FieldSource& source, std::span<float> values) {
  const Quantity* quantity = find_quantity(term.quantity);
  if (quantity == nullptr) return;
  const std::string units = spelt_plainly(source.units);
  if (!units.empty() && units != quantity->units &&
      !convert_to(term, units, std::string(quantity->units), values)) {
    throw InputError("{}: '{}' is in '{}', which cannot be converted to the '{}' of {}", source.origin,
                     source.variable, excerpt(units), quantity->units, term.describe());
  }
  for (const float value : values) {
    if (value < quantity->least || value > quantity->most) {
      throw InputError(
          "{}: {} is {:g} {}, outside {:g} to {:g}; are its units really '{}', and is its fill value "
          "declared?",
          source.origin, term.describe(), value, quantity->units, quantity->least, quantity->most,
          excerpt(units));
    }
  }
  if (term.quantity != "cin") return;
  for (float& value : values) value = std::abs(value);  // NCEP's is negative
}

}  // namespace dart
