#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/core/json.h"
#include "common/core/time.h"

// A setting is declared once, bound to a field. Its parsing, schema, help and record come from that.
namespace dart {

struct Setting {
  std::string key;  ///< dotted, such as region.north
  std::string help;
  Json schema;
  std::function<void(const Json&)> assign;  ///< takes YAML whose scalars are all still text
  std::function<Json()> value;
};

using Settings = std::vector<Setting>;

/// A share of the samples, or the first time of a split.
using ShareOrTime = std::variant<double, Time>;

/// A value of the observed quantity, or a percentile of it such as p99.
struct Threshold {
  double value = 0;
  bool is_percentile = false;

  bool operator==(const Threshold&) const = default;
};

/// Any value that a float holds.
constexpr double kAnyAmount = 1e30;

Setting optional_number_setting(std::string key, std::optional<double>& field, std::string help);
Setting threshold_setting(std::string key, std::optional<Threshold>& field, std::string help);
Setting number_setting(std::string key, double& field, double least, double most, std::string help);
Setting integer_setting(std::string key, int& field, int least, int most, std::string help);
Setting text_setting(std::string key, std::string& field, std::string help);
Setting address_setting(std::string key, std::string& field, std::string help);
Setting choice_setting(std::string key, std::string& field, const std::vector<std::string>& choices,
                       std::string help);
Setting switch_setting(std::string key, std::optional<bool>& field, std::string help);
Setting path_setting(std::string key, fs::path& field, const fs::path& base, std::string help);
Setting share_or_time_setting(std::string key, ShareOrTime& field, std::string help);

/// A bare date stands for that day plus `bare_date_offset`.
Setting time_setting(std::string key, Time& field, std::chrono::seconds bare_date_offset, std::string help);

// Each list also takes one value alone.
Setting numbers_setting(std::string key, std::vector<double>& field, double least, double most,
                        std::string help, bool may_repeat = false);
Setting thresholds_setting(std::string key, std::vector<Threshold>& field, std::string help);
Setting paths_setting(std::string key, std::vector<fs::path>& field, const fs::path& base, std::string help);

Setting addresses_setting(std::string key, std::vector<std::string>& field, std::string help);
Setting times_setting(std::string key, std::vector<Time>& field, std::string help);
/// Lines of text, each taken as it stands.
Setting lines_setting(std::string key, std::vector<std::string>& field, std::string help);

/// Distinct lower-case names; any such name if there are no `choices`.
Setting names_setting(std::string key, std::vector<std::string>& field,
                      const std::vector<std::string>& choices, std::string help);

/// Assigns every value in `tree`. An unknown key is an error that suggests the nearest. Messages put
/// `prefix` before each key.
void assign_settings(const Settings& settings, const Json& tree, const std::string& prefix = "");

/// The current values, nested by key.
Json setting_values(const Settings& settings);

/// The value at a dotted key, with sections made on the way to it.
Json& place_of(Json& tree, std::string_view key);

/// Without the empty texts, lists and sections, which a file would leave out.
Json without_unset(const Json& values);

/// A JSON Schema whose defaults are the current values.
Json settings_schema(const Settings& settings);

/// A Markdown table of keys, current values and meanings.
std::string settings_table(const Settings& settings);

}  // namespace dart
