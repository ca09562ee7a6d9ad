#include "common/settings/yaml_tree.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <sstream>

#include "common/core/text.h"
#include "common/settings/setting.h"

namespace dart {
namespace {

constexpr size_t kMostBytes = 1'000'000;
constexpr size_t kMostNodes = 100'000;
constexpr int kDeepest = 16;

/// Aliases can multiply a small text without bound, so the tree is measured as it is spelt out.
struct Growth {
  size_t most_bytes;
  size_t bytes = 0;
  size_t nodes = 0;

  /// Empty for a list or a mapping.
  std::string counted(std::string text) {
    bytes += text.size() + 1;
    if (bytes > most_bytes) {
      throw InputError("with its aliases spelt out it is over the limit of {}",
                       format_bytes(static_cast<double>(most_bytes)));
    }
    return text;
  }
};

/// YAML's merge key, with which models share settings. The mapping's own keys win, and then the earlier.
void merge_shared(Json& map) {
  const auto found = map.find("<<");
  if (found == map.end()) return;
  const Json sources = found->is_array() ? std::move(*found) : Json::array({std::move(*found)});
  map.erase(found);
  for (const Json& shared : sources) {
    if (!shared.is_object()) throw InputError("'<<' takes an alias of a section, or a list of those");
    map.insert(shared.begin(), shared.end());
  }
}

Json converted(const YAML::Node& node, int depth, Growth& growth) {
  if (++growth.nodes > kMostNodes || depth > kDeepest) {
    throw InputError("over the limit of {} values or {} levels", kMostNodes, kDeepest);
  }
  std::string text = growth.counted(node.Scalar());
  if (node.IsScalar()) return text;
  if (node.IsSequence()) {
    Json list = Json::array();
    for (const YAML::Node& item : node) list.push_back(converted(item, depth + 1, growth));
    return list;
  }
  if (!node.IsMap()) return nullptr;
  Json map = Json::object();
  for (const auto& entry : node) {
    const std::string key = growth.counted(entry.first.Scalar());
    if (map.contains(key)) {
      throw InputError("line {}: '{}' is set twice; keep one", entry.first.Mark().line + 1, excerpt(key));
    }
    map[key] = converted(entry.second, depth + 1, growth);
  }
  merge_shared(map);
  return map;
}

/// Notes where the last document began, and builds nothing.
struct DocumentStart : YAML::EventHandler {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  YAML::Mark mark;

  void OnDocumentStart(Mark at) override { mark = at; }
  void OnDocumentEnd() override {}
  void OnNull(Mark, YAML::anchor_t) override {}
  void OnAlias(Mark, YAML::anchor_t) override {}
  void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
  void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}
};

/// At a comma outside all brackets, yaml-cpp finds empty documents until the memory is full.
std::vector<YAML::Node> documents_of(const std::string& text) {
  constexpr int kMostDocuments = 100;
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  DocumentStart last;
  for (int count = 0; parser.HandleNextDocument(last); ++count) {
    if (count == kMostDocuments) throw YAML::ParserException(last.mark, "a stray ',' or '---'");
  }
  return YAML::LoadAll(text);
}

/// Bare headings, such as `region:`, set nothing.
bool sets_nothing(const Json& tree) {
  return tree.is_null() || (tree.is_object() && std::ranges::all_of(tree, &Json::is_null));
}

Json parsed(const std::string& text, const std::string& origin, size_t most_bytes) {
  try {
    Json tree;
    for (const YAML::Node& document : documents_of(text)) {
      if (document.IsNull()) continue;
      if (!tree.is_null()) throw InputError("it holds several YAML documents; remove the '---' between them");
      Growth growth{most_bytes};
      tree = converted(document, 0, growth);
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

Json read_yaml(const fs::path& file, bool braces_suffice) {
  if (!fs::exists(file))
    throw InputError(
        "{} does not exist; name the study's settings with --config FILE, or start a study with dart-run "
        "init",
        file);
  Json tree = parsed(read_typed_text(file, kMostBytes), file.string(), 4 * kMostBytes);
  // An editor or a full disk can leave a file empty, and the defaults are then not what was meant.
  if (sets_nothing(tree) && !(braces_suffice && tree.is_object())) {
    throw InputError("{} is empty of settings; restore it, or {}", file,
                     braces_suffice ? "write {} in it to take the defaults"
                                    : "delete it and start a study with dart-run init");
  }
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
  // In proportion, since there may be any number of these.
  const size_t most_bytes = std::min(kMostBytes, 20 * assignment.size());
  place_of(tree, key) = is_yaml ? parsed(value, "--set " + excerpt(key), most_bytes) : Json(value);
}

}  // namespace dart
