#include "common/settings/yaml_tree.h"

#include <yaml-cpp/yaml.h>

#include "common/core/text.h"
#include "common/settings/setting.h"

namespace dart {
namespace {

constexpr size_t kMostBytes = 1'000'000;
constexpr size_t kMostNodes = 100'000;  // aliases can multiply a small file without bound
constexpr int kDeepest = 16;

Json converted(const YAML::Node& node, int depth, size_t& nodes) {
  if (++nodes > kMostNodes || depth > kDeepest) {
    throw InputError("over the limit of {} values or {} levels", kMostNodes, kDeepest);
  }
  if (node.IsScalar()) return node.Scalar();
  if (node.IsSequence()) {
    Json list = Json::array();
    for (const YAML::Node& item : node) list.push_back(converted(item, depth + 1, nodes));
    return list;
  }
  if (!node.IsMap()) return nullptr;
  Json map = Json::object();
  for (const auto& entry : node) {
    const std::string key = entry.first.Scalar();
    if (map.contains(key)) {
      throw InputError("line {}: '{}' is set twice; keep one", entry.first.Mark().line + 1, excerpt(key));
    }
    map[key] = converted(entry.second, depth + 1, nodes);
  }
  // YAML's merge key, with which models share settings. The mapping's own keys win.
  if (const Json shared = map.value("<<", Json()); shared.is_object()) {
    map.erase("<<");
    map.insert(shared.begin(), shared.end());
  }
  return map;
}

Json parsed(const std::string& text, const std::string& origin) {
  try {
    Json tree;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (document.IsNull()) continue;
      if (!tree.is_null()) throw InputError("it holds several YAML documents; remove the '---' between them");
      size_t nodes = 0;
      tree = converted(document, 0, nodes);
    }
    return tree;
  } catch (const YAML::Exception& error) {
    throw InputError(
        "{}, line {}: {}; check the indentation (plain spaces, not tabs or no-break ones), quotes and "
        "brackets",
        origin, error.mark.line + 1, error.msg);
  } catch (const InputError& error) {
    throw InputError("{}: {}", origin, error.what());
  }
}

}  // namespace

Json read_yaml(const fs::path& file) {
  if (!fs::exists(file))
    throw InputError(
        "{} does not exist; name the study's settings with --config FILE, or start a study with dart-run "
        "init",
        file);
  Json tree = parsed(read_typed_text(file, kMostBytes), file.string());
  if (tree.is_null()) return Json::object();
  if (!tree.is_object()) throw InputError("{} must hold settings as 'key: value' lines", file);
  return tree;
}

void apply_override(Json& tree, const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError("--set {}: write key.path=value, like --set himawari.band=13", excerpt(assignment));
  }
  const std::string key{trim(assignment.substr(0, equals))};
  // The shell has already taken the quotes, so a plain value is text even where it holds ': ' or ' #'.
  const std::string value{trim(assignment.substr(equals + 1))};
  const bool is_yaml = value.find_first_of("[{\"'") == 0 || value.empty() || value == "null";
  place_of(tree, key) = is_yaml ? parsed(value, "--set " + key) : Json(value);
}

}  // namespace dart
