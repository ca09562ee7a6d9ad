#include "common/settings/sweep.h"

#include <algorithm>

#include "common/core/text.h"

namespace dart {
namespace {

// Each model is a copy of the entry.
constexpr size_t kMostBytes = 4'000'000;
constexpr size_t kMostAxes = 100;

struct Axis {
  std::string key;  ///< dotted
  Json values;
};

void collect_axes(const Json& node, const std::string& key, std::vector<Axis>& axes) {
  if (!node.is_object()) {
    axes.push_back({key, node});
    return;
  }
  for (const auto& [word, inner] : node.items())
    collect_axes(inner, key.empty() ? word : key + "." + word, axes);
}

/// A word speaks for itself; a number needs its key.
std::string label_of(const std::string& key, const Json& value) {
  std::string text;
  for (const Json& item : value.is_array() ? value : Json::array({value}))
    text += (text.empty() ? "" : "_") + (item.is_string() ? item.get<std::string>() : item.dump());
  std::ranges::replace_if(text, [](char letter) { return !kNameLetters.contains(letter); }, '_');
  return text.find_first_of("0123456789.-") == 0 ? std::string(split(key, ".").back()) + text : text;
}

}  // namespace

Setting declare_sweep() {
  return {"sweep",
          "Lists of values for any of these keys, like `{beta: [1, 2], seed: [0, 1, 2]}`. Each combination "
          "becomes a model.",
          {{"type", "object"}},
          [](const Json&) { throw InputError("a sweep cannot be swept"); },
          [] { return Json(); }};
}

std::vector<SweptModel> expand_sweep(const std::string& entry, const Json& settings) {
  if (!settings.is_object() || !settings.contains("sweep")) return {{entry, settings}};
  std::vector<SweptModel> models{{entry, settings}};
  models.front().settings.erase("sweep");
  std::vector<Axis> axes;
  if (!settings["sweep"].is_null()) collect_axes(settings["sweep"], "", axes);
  if (axes.size() > kMostAxes)
    throw InputError("models.{}.sweep: over the limit of {} keys", entry, kMostAxes);
  std::ranges::stable_partition(axes, [](const Axis& axis) { return axis.key != "seed"; });

  for (const auto& [key, values] : axes) {
    if (key.empty() || !values.is_array() || values.empty() || std::ranges::any_of(values, &Json::is_null)) {
      throw InputError("models.{}.sweep: give each key a list of values, like `sweep: {{seed: [0, 1, 2]}}`",
                       entry);
    }
    if (models.size() * values.size() > kMostModels)
      throw InputError("models.{}.sweep: over the limit of {} models in a study", entry, kMostModels);
    std::vector<SweptModel> wider;
    size_t bytes = 0;
    for (const SweptModel& model : models) {
      for (const Json& value : values) {
        wider.push_back({model.name + "-" + label_of(key, value), model.settings});
        Json& place = place_of(wider.back().settings, key);
        if (!place.is_null())
          throw InputError("models.{}: '{}' is both set and swept; keep one", entry, excerpt(key));
        place = value;
        bytes += json_text(wider.back().settings).size();
        if (bytes > kMostBytes) {
          throw InputError("models.{}.sweep: its models' settings are over the limit of {}", entry,
                           format_bytes(kMostBytes));
        }
      }
    }
    models = std::move(wider);
  }
  return models;
}

}  // namespace dart
