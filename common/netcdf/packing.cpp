#include "common/netcdf/packing.h"

#include <netcdf.h>

#include <algorithm>
#include <array>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

struct StoredType {
  nc_type type;
  int integer_bits;  ///< 0 for floating point
  bool is_signed;
  double default_fill;  ///< by the conventions a byte has none
};

constexpr auto kStoredTypes = std::to_array<StoredType>({
    {NC_FLOAT, 0, true, NC_FILL_FLOAT},
    {NC_DOUBLE, 0, true, NC_FILL_DOUBLE},
    {NC_BYTE, 8, true, kUndefined},
    {NC_UBYTE, 8, false, kUndefined},
    {NC_SHORT, 16, true, NC_FILL_SHORT},
    {NC_USHORT, 16, false, NC_FILL_USHORT},
    {NC_INT, 32, true, NC_FILL_INT},
    {NC_UINT, 32, false, NC_FILL_UINT},
    {NC_INT64, 64, true, static_cast<double>(NC_FILL_INT64)},
    {NC_UINT64, 64, false, static_cast<double>(NC_FILL_UINT64)},
});

StoredType stored_type(const NetcdfVariable& variable) {
  const auto found = std::ranges::find(kStoredTypes, variable.type, &StoredType::type);
  return found == kStoredTypes.end() ? StoredType{variable.type, 0, true, kUndefined} : *found;
}

/// As CDL writes one, it may end in a letter for its type.
std::optional<double> parse_typed_number(std::string_view text) {
  if (const auto number = parse_number(text)) return number;
  const std::string word = lower(text);
  if (word == "nan" || word == "nanf") return kUndefined;
  if (!std::string_view("fdsbl").contains(word.back())) return std::nullopt;
  return parse_number(text.substr(0, text.size() - 1));
}

}  // namespace

Packing::Packing(const NetcdfVariable& variable, Kind kind, const std::string& origin)
    : variable_(variable), origin_(origin) {
  for (const auto& [name, term] : {std::pair("scale_factor", &scale_), std::pair("add_offset", &offset_)}) {
    for (const double value : numbers(name, 1)) *term = value;
    if (!std::isfinite(*term))
      throw InputError("{}: the {} of '{}' is {}; correct it", origin, name, variable.name, *term);
  }
  read_signedness();
  fills_ = numbers("_FillValue");
  if (fills_.empty() && !changes_sign_) fills_.push_back(stored_type(variable).default_fill);
  fills_.append_range(numbers("missing_value"));
  std::erase_if(fills_, [](double fill) { return std::isnan(fill); });
  for (double& fill : fills_)
    fill = variable.type == NC_FLOAT ? static_cast<float>(fill) : with_signedness(fill);
  if (kind == Kind::kData) read_valid_range();
}

/// Of an attribute, which some programs write as text. It has `count` of them if that is not 0, or is absent.
std::vector<double> Packing::numbers(const std::string& name, size_t count) const {
  const Attributes& attributes = variable_.attributes;
  std::vector<double> values;
  if (const auto found = attributes.numbers.find(name); found != attributes.numbers.end()) {
    values = found->second;
  } else if (const auto text = attributes.texts.find(name); text != attributes.texts.end()) {
    for (const std::string_view word : split(text->second, " ,[]()")) {
      if (word.empty()) continue;
      const std::optional<double> value = parse_typed_number(word);
      if (!value) {
        throw InputError("{}: the {} of '{}' is the text '{}'; make it a number", origin_, name,
                         variable_.name, excerpt(text->second));
      }
      values.push_back(*value);
    }
  }
  if (count != 0 && !values.empty() && values.size() != count) {
    throw InputError("{}: the {} of '{}' has {} numbers, and needs {}; correct it", origin_, name,
                     variable_.name, values.size(), count);
  }
  return values;
}

void Packing::read_signedness() {
  const StoredType type = stored_type(variable_);
  if (type.integer_bits == 0) return;
  const std::string stated = lower(variable_.attributes.text("_Unsigned"));
  const double as_number = variable_.attributes.number("_Unsigned", kUndefined);
  changes_sign_ = type.is_signed ? stated == "true" || as_number == 1 : stated == "false" || as_number == 0;
  states_ = std::ldexp(1.0, type.integer_bits);
  lowest_ = type.is_signed == changes_sign_ ? 0 : -states_ / 2;
}

double Packing::with_signedness(double stored) const {
  if (!changes_sign_ || stored < -states_ / 2 || stored >= states_) return stored;
  return stored + (stored < lowest_ ? states_ : 0) - (stored >= lowest_ + states_ ? states_ : 0);
}

/// Limits are in stored units, but GridSat and NCEP give physical ones, which they mark by a floating-point
/// type. Whole numbers far beyond anything that the variable can hold are stored ones, whatever their type.
bool Packing::is_physical(const std::string& name, std::span<const double> limits) const {
  if (states_ == 0 || scale_ == 0 || (scale_ == 1 && offset_ == 0) ||
      variable_.attributes.integers.contains(name))
    return false;
  const double reach =
      std::max(std::abs(lowest_ * scale_ + offset_), std::abs((lowest_ + states_) * scale_ + offset_));
  const auto can_be_stored = [&](double limit) {
    return limit == std::round(limit) && limit >= lowest_ && limit < lowest_ + states_;
  };
  return !std::ranges::all_of(limits, can_be_stored) ||
         std::ranges::none_of(limits, [&](double limit) { return std::abs(limit) > 10 * reach; });
}

void Packing::read_valid_range() {
  std::string name = "valid_range";
  std::vector<double> limits = numbers(name, 2);
  std::array range{-HUGE_VAL, HUGE_VAL};
  if (limits.empty()) {
    for (size_t end = 0; const char* end_name : {"valid_min", "valid_max"}) {
      for (const double limit : numbers(end_name, 1)) {
        limits.push_back(range.at(end) = limit);
        name = end_name;
      }
      ++end;
    }
  } else {
    range = {limits[0], limits[1]};
  }
  if (limits.empty()) return;
  const bool physical = is_physical(name, limits);
  for (double& limit : range) {
    limit = physical                     ? std::round((limit - offset_) / scale_)
            : variable_.type == NC_FLOAT ? static_cast<float>(limit)
                                         : with_signedness(limit);
  }
  if (physical && scale_ < 0) std::ranges::reverse(range);
  if (range[0] > range[1]) {
    throw InputError("{}: by its {}, '{}' is valid from {:g} to {:g}, which leaves no value; correct it",
                     origin_, name, variable_.name, limits.front(), limits.back());
  }
  least_ = std::fmax(least_, range[0]);
  most_ = std::fmin(most_, range[1]);
}

/// A bad image holds only a few flags. Floats that vary and are all invalid were unpacked or converted after
/// their range was set.
template <class T>
void Packing::refuse_stale_range(const std::vector<T>& values) const {
  if (states_ != 0 || (std::isinf(least_) && std::isinf(most_)) ||
      std::ranges::any_of(values, [&](T value) { return value >= least_ && value <= most_; }))
    return;
  constexpr size_t kMostFlags = 3;
  std::set<T> seen;
  for (const T value : values) {
    if (!std::isfinite(value) || !seen.insert(value).second || seen.size() <= kMostFlags) continue;
    throw InputError(
        "{}: all values of a map of '{}', such as {:g}, lie outside its valid_range, valid_min or valid_max "
        "({:g} to {:g}); correct or remove that attribute",
        origin_, variable_.name, value, least_, most_);
  }
}

// In passes, each of which vectorises.
template <class T>
void Packing::unpack(std::vector<T>& values) const {
  constexpr T kNone = std::numeric_limits<T>::quiet_NaN();
  constexpr double kLargest = std::numeric_limits<T>::max();
  if (changes_sign_) {
    const auto first = static_cast<T>(lowest_);
    const auto states = static_cast<T>(states_);
    for (T& value : values) value += (value < first ? states : 0) - (value >= first + states ? states : 0);
  }
  for (const double fill : fills_) {
    for (const auto stored = static_cast<T>(fill); T& value : values) value = value == stored ? kNone : value;
  }
  refuse_stale_range(values);
  const auto least = static_cast<T>(std::clamp(least_, -kLargest, kLargest));
  const auto most = static_cast<T>(std::clamp(most_, -kLargest, kLargest));
  for (T& value : values) value = value >= least && value <= most ? value : kNone;
  if (scale_ == 1 && offset_ == 0) return;
  for (const double scale = scale_, offset = offset_; T& value : values)
    value = static_cast<T>(value * scale + offset);
}

template void Packing::unpack(std::vector<float>&) const;
template void Packing::unpack(std::vector<double>&) const;

}  // namespace dart
