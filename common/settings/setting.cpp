#include "common/settings/setting.h"

#include <algorithm>
#include <cmath>

#include "common/core/text.h"

namespace dart {
namespace {

std::string scalar(const Json& node) {
  if (!node.is_string()) throw InputError("takes one value, not a list or a section");
  return node.get<std::string>();
}

double number_within(const Json& node, double least, double most) {
  const auto value = parse_number(scalar(node));
  if (!value)
    throw InputError("'{}' is not a number; write it like 12.5, with no unit", excerpt(scalar(node)));
  if (*value < least || *value > most) throw InputError("{} is outside {} to {}", scalar(node), least, most);
  return *value;
}

std::string one_of(const Json& node, const std::vector<std::string>& choices) {
  std::string name = lower(trim(scalar(node)));
  if (std::ranges::find(choices, name) != choices.end()) return name;
  throw InputError("'{}' is not one of: {}", excerpt(scalar(node)), fmt::join(choices, ", "));
}

std::string address_of(const Json& node) {
  std::string address = scalar(node);
  if (!address.starts_with("https://") && !address.starts_with("http://"))
    throw InputError("the address must start with https:// or http://");
  while (address.ends_with('/')) address.pop_back();
  return address;
}

fs::path resolved_path(const Json& node, const fs::path& base) {
  std::string text = scalar(node);
  if (text.empty()) throw InputError("the path is empty");
  if (text.starts_with("http://") || text.starts_with("https://"))
    throw InputError("takes a path on this machine, not an address");
  if (text == "~" || text.starts_with("~/")) text.replace(0, 1, environment("HOME"));
  return resolved(base / text);
}

/// The items of a list, or of `a, b, c` typed without its brackets.
Json items_of(const Json& node) {
  if (!node.is_array()) {
    Json items = Json::array();
    const std::string text = scalar(node);
    for (const std::string_view item : split(text, ",")) items.push_back(trim(item));
    return items;
  }
  if (node.empty()) throw InputError("the list is empty; give at least one value");
  return node;
}

template <class T, class Parse>
std::vector<T> parsed_items(const Json& node, const Parse& parse, bool may_repeat = false) {
  std::vector<T> values;
  for (const Json& item : items_of(node)) {
    const T value = parse(item);
    if (!may_repeat && std::ranges::count(values, value) > 0) throw InputError("{} is listed twice", value);
    values.push_back(value);
  }
  return values;
}

Json one_or_list(const Json& item) { return {{"anyOf", {item, {{"type", "array"}, {"items", item}}}}}; }

Json bounded(const char* type, double least, double most) {
  return {{"type", type}, {"minimum", least}, {"maximum", most}};
}

Json text_schema() { return {{"type", "string"}}; }

template <class T, class Parse>
Setting bound_to(std::string key, T& field, Json schema, std::string help, const Parse& parse) {
  return {std::move(key), std::move(help), std::move(schema),
          [&field, parse](const Json& node) { field = parse(node); }, [&field] { return Json(field); }};
}

[[noreturn]] void refuse_unknown(const Settings& settings, const std::string& key,
                                 const std::string& prefix) {
  // A key at the wrong depth keeps its last word, and a misspelt one keeps its depth.
  const auto words = split(key, ".");
  std::vector<std::string> same_depth;
  std::string suggestion;
  for (const Setting& setting : settings) {
    auto known = split(setting.key, ".");
    if (suggestion.empty() && known.back() == words.back()) suggestion = setting.key;
    known.resize(std::min(known.size(), words.size()));
    same_depth.push_back(fmt::format("{}", fmt::join(known, ".")));
  }
  if (suggestion.empty()) suggestion = nearest_name(key, same_depth);
  throw InputError("unknown setting '{}{}'; did you mean '{}{}'?", prefix, excerpt(key), prefix, suggestion);
}

void assign_section(const Settings& settings, const Json& tree, const std::string& section,
                    const std::string& prefix) {
  if (tree.is_null()) return;
  if (!tree.is_object()) {
    const std::string name = prefix + section;
    throw InputError("{}: expected settings as 'key: value', with a space after the colon, but found {}",
                     name.substr(0, name.size() - 1), excerpt(json_text(tree)));
  }
  for (const auto& [word, node] : tree.items()) {
    const std::string key = section + word;
    if (const auto found = std::ranges::find(settings, key, &Setting::key); found != settings.end()) {
      try {
        if (!node.is_null()) found->assign(node);
      } catch (const InputError& error) {
        throw InputError("{}{}: {}", prefix, key, error.what());
      }
    } else if (std::ranges::any_of(settings,
                                   [&](const Setting& s) { return s.key.starts_with(key + "."); })) {
      assign_section(settings, node, key + ".", prefix);
    } else {
      refuse_unknown(settings, key, prefix);
    }
  }
}

Threshold threshold_of(const Json& node) {
  const std::string text = lower(trim(scalar(node)));
  if (!text.starts_with('p')) return {number_within(node, -kAnyAmount, kAnyAmount)};
  const auto percent = parse_number(text.substr(1));
  if (!percent || *percent <= 0 || *percent >= 100)
    throw InputError("'{}' is not a percentile between 0 and 100, like p99 or p99.9", excerpt(text));
  return {*percent, true};
}

Json threshold_value(const Threshold& threshold) {
  return threshold.is_percentile ? Json(fmt::format("p{}", threshold.value)) : Json(threshold.value);
}

Json threshold_schema() { return {{"type", {"number", "string"}}}; }

bool is_unset(const Json& value) {
  return value.is_string() ? value.get<std::string>().empty() : value.empty();
}

}  // namespace

Setting number_setting(std::string key, double& field, double least, double most, std::string help) {
  return bound_to(std::move(key), field, bounded("number", least, most), std::move(help),
                  [=](const Json& node) { return number_within(node, least, most); });
}

Setting optional_number_setting(std::string key, std::optional<double>& field, std::string help) {
  return {std::move(key), std::move(help), Json{{"type", "number"}},
          [&field](const Json& node) { field = number_within(node, -kAnyAmount, kAnyAmount); },
          [&field] { return field ? Json(*field) : Json(); }};
}

Setting threshold_setting(std::string key, std::optional<Threshold>& field, std::string help) {
  return {std::move(key), std::move(help), threshold_schema(),
          [&field](const Json& node) { field = threshold_of(node); },
          [&field] { return field ? threshold_value(*field) : Json(); }};
}

Setting thresholds_setting(std::string key, std::vector<Threshold>& field, std::string help) {
  return {std::move(key), std::move(help), one_or_list(threshold_schema()),
          [&field](const Json& node) {
            field.clear();
            for (const Json& item : items_of(node)) {
              const Threshold threshold = threshold_of(item);
              if (std::ranges::contains(field, threshold))
                throw InputError("{} is listed twice", scalar(item));
              field.push_back(threshold);
            }
          },
          [&field] {
            Json values = Json::array();
            for (const Threshold& threshold : field) values.push_back(threshold_value(threshold));
            return values;
          }};
}

Setting integer_setting(std::string key, int& field, int least, int most, std::string help) {
  return bound_to(std::move(key), field, bounded("integer", least, most), std::move(help),
                  [=](const Json& node) {
                    const double value = number_within(node, least, most);
                    if (value != std::floor(value)) throw InputError("{} is not a whole number", value);
                    return static_cast<int>(value);
                  });
}

Setting text_setting(std::string key, std::string& field, std::string help) {
  return bound_to(std::move(key), field, text_schema(), std::move(help), scalar);
}

Setting address_setting(std::string key, std::string& field, std::string help) {
  return bound_to(std::move(key), field, text_schema(), std::move(help), address_of);
}

Setting addresses_setting(std::string key, std::vector<std::string>& field, std::string help) {
  return bound_to(std::move(key), field, one_or_list(text_schema()), std::move(help), [](const Json& node) {
    std::vector<std::string> addresses;
    for (const Json& item : items_of(node)) addresses.push_back(address_of(item));
    return addresses;
  });
}

Setting switch_setting(std::string key, std::optional<bool>& field, std::string help) {
  return {std::move(key), std::move(help), Json{{"enum", {true, false, "true", "false"}}},
          [&field](const Json& node) {
            static const std::vector<std::string> kWords{"true", "false", "yes", "no", "on", "off"};
            const std::string word = one_of(node, kWords);
            field = word == "true" || word == "yes" || word == "on";
          },
          [&field] { return field ? Json(*field) : Json(); }};
}

Setting choice_setting(std::string key, std::string& field, const std::vector<std::string>& choices,
                       std::string help) {
  return bound_to(std::move(key), field, {{"enum", choices}}, std::move(help),
                  [choices](const Json& node) { return one_of(node, choices); });
}

Setting path_setting(std::string key, fs::path& field, const fs::path& base, std::string help) {
  return bound_to(std::move(key), field, text_schema(), std::move(help),
                  [base](const Json& node) { return resolved_path(node, base); });
}

Setting share_or_time_setting(std::string key, ShareOrTime& field, std::string help) {
  return {std::move(key), std::move(help), Json{{"anyOf", {bounded("number", 0, 1), text_schema()}}},
          [&field](const Json& node) {
            if (const auto parsed = try_parse_time(scalar(node))) {
              field = parsed->time;
            } else if (const auto share = parse_number(scalar(node)); share && *share > 0 && *share < 1) {
              field = *share;
            } else {
              throw InputError("'{}' is neither a share such as 0.1 nor a time such as 2023-03-19T12:00",
                               excerpt(scalar(node)));
            }
          },
          [&field] {
            const Time* time = std::get_if<Time>(&field);
            return time != nullptr ? Json(iso(*time)) : Json(std::get<double>(field));
          }};
}

Setting time_setting(std::string key, Time& field, std::chrono::seconds bare_date_offset, std::string help) {
  return {std::move(key), std::move(help), text_schema(),
          [&field, bare_date_offset](const Json& node) {
            field = parse_time(scalar(node));
            if (const auto parsed = try_parse_time(scalar(node)); parsed && !parsed->has_clock) {
              field += bare_date_offset;
            }
          },
          [&field] { return Json(iso(field)); }};
}

Setting numbers_setting(std::string key, std::vector<double>& field, double least, double most,
                        std::string help, bool may_repeat) {
  return bound_to(std::move(key), field, one_or_list(bounded("number", least, most)), std::move(help),
                  [=](const Json& node) {
                    return parsed_items<double>(
                        node, [=](const Json& item) { return number_within(item, least, most); }, may_repeat);
                  });
}

Setting paths_setting(std::string key, std::vector<fs::path>& field, const fs::path& base, std::string help) {
  return bound_to(std::move(key), field, one_or_list(text_schema()), std::move(help),
                  [base](const Json& node) {
                    std::vector<fs::path> paths;
                    for (const Json& item : node.is_array() ? node : Json::array({node})) {
                      paths.push_back(resolved_path(item, base));
                    }
                    return paths;
                  });
}

Setting times_setting(std::string key, std::vector<Time>& field, std::string help) {
  return {std::move(key), std::move(help), one_or_list(text_schema()),
          [&field](const Json& node) {
            field.clear();
            for (const Json& item : node == Json::array() ? node : items_of(node))
              field.push_back(parse_time(scalar(item)));
          },
          [&field] {
            Json times = Json::array();
            for (const Time time : field) times.push_back(iso(time));
            return times;
          }};
}

Setting lines_setting(std::string key, std::vector<std::string>& field, std::string help) {
  return bound_to(std::move(key), field, one_or_list(text_schema()), std::move(help), [](const Json& node) {
    std::vector<std::string> lines;
    for (const Json& item : node.is_array() ? node : Json::array({node})) lines.push_back(scalar(item));
    return lines;
  });
}

Setting names_setting(std::string key, std::vector<std::string>& field,
                      const std::vector<std::string>& choices, std::string help) {
  const auto parse_name = [choices](const Json& item) {
    if (!choices.empty()) return one_of(item, choices);
    std::string name = lower(trim(scalar(item)));
    if (name.empty() || name.size() > 32 || name[0] < 'a' ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
      throw InputError("'{}' is not a name such as t500; separate names with commas", excerpt(name));
    }
    return name;
  };
  return bound_to(std::move(key), field,
                  one_or_list(choices.empty() ? text_schema() : Json{{"enum", choices}}), std::move(help),
                  [parse_name](const Json& node) { return parsed_items<std::string>(node, parse_name); });
}

void assign_settings(const Settings& settings, const Json& tree, const std::string& prefix) {
  assign_section(settings, tree, "", prefix);
}

Json setting_values(const Settings& settings) {
  Json values;
  for (const Setting& setting : settings) place_of(values, setting.key) = setting.value();
  return values;
}

Json& place_of(Json& tree, std::string_view key) {
  constexpr int kMostDots = 16;
  if (std::ranges::count(key, '.') > kMostDots) throw InputError("unknown setting '{}'", excerpt(key));
  Json* node = &tree;
  for (const std::string_view word : split(key, ".")) {
    if (!node->is_object()) *node = Json::object();
    node = &(*node)[std::string(word)];
  }
  return *node;
}

Json without_unset(const Json& values) {
  Json kept = Json::object();
  for (const auto& [key, value] : values.items()) {
    Json part = value.is_object() ? without_unset(value) : value;
    if (!is_unset(part)) kept[key] = std::move(part);
  }
  return kept;
}

Json settings_schema(const Settings& settings) {
  Json schema;
  for (const Setting& setting : settings) {
    Json* node = &schema;
    for (const std::string_view word : split(setting.key, ".")) {
      (*node)["type"] = {"object", "null"};
      (*node)["additionalProperties"] = false;
      node = &(*node)["properties"][std::string(word)];
    }
    *node = setting.schema;
    (*node)["description"] = setting.help;
    if (!is_unset(setting.value())) (*node)["default"] = setting.value();
  }
  return schema;
}

std::string settings_table(const Settings& settings) {
  std::string table = "| Key | Default | Meaning |\n|---|---|---|\n";
  for (const Setting& setting : settings) {
    std::string value = setting.value().dump();
    std::erase(value, '"');
    std::string limits;
    if (setting.schema.contains("minimum")) {
      limits = fmt::format(" Range: {} to {}.", setting.schema["minimum"].get<double>(),
                           setting.schema["maximum"].get<double>());
    }
    table += fmt::format("| `{}` | {} | {}{} |\n", setting.key,
                         is_unset(setting.value()) ? "" : "`" + value + "`", setting.help, limits);
  }
  return table;
}

}  // namespace dart
