#include <deque>
#include <set>

#include "common/core/sha256.h"
#include "common/core/text.h"
#include "stages/audit/commands.h"
#include "stages/audit/contents.h"
#include "stages/audit/schemas.h"

namespace dart {
namespace {

constexpr size_t kMostListed = 4;  // of one kind; --json gives them all

/// The file may be named from here, from the work folder, or by a link to it.
std::string label_of(const Archive& archive, const fs::path& file) {
  for (const fs::path& path : {file, archive.layout().root / file}) {
    std::string label = resolved(path).lexically_relative(archive.layout().root);
    if (archive.maker_of(label).first != nullptr) return label;
  }
  throw InputError("no record in {} names {}", archive.layout().root, file);
}

std::string range_text(const Json& array) {
  const auto shown = [](const Json& value) {
    return value.is_number() ? fmt::format("{:.6g}", value.get<double>()) : value.dump();
  };
  return fmt::format("shape {}, from {} to {}, {} missing", array["shape"].get<std::vector<size_t>>(),
                     shown(array["min"]), shown(array["max"]), array["missing"].dump());
}

/// Replaces long lists by their lengths.
std::string summarise(Json& content) {
  if (content.contains("shape")) return "  " + range_text(content) + "\n";
  std::string text;
  for (const char* group : {"variables", "tensors"}) {
    const Json arrays = content.value(group, Json::object());
    for (const auto& [name, array] : arrays.items()) {
      text += fmt::format("  {}: {}\n", trim(name + " " + array.value("/attributes/units"_json_pointer, "")),
                          range_text(array));
    }
  }
  for (const char* list : {"rows", "lines"}) {
    if (!content.contains(list)) continue;
    content[list] = content[list].size();
    text += fmt::format("  {} {}{}\n", content[list].dump(), list,
                        content.contains("columns") ? " of " + content["columns"].dump() : "");
  }
  return text.empty() ? "  " + excerpt(content.dump(), 400) + "\n" : text;
}

/// Each file that this one was made from, and each download, once.
Json lineage_of(const Archive& archive, const Record& last) {
  Json lineage = Json::array();
  std::set<std::string> seen;
  std::set<const Record*> visited{&last};
  for (std::deque<const Record*> open{&last}; !open.empty(); open.pop_front()) {
    const Record& record = *open.front();
    for (const Json& download : record.rest.value("downloads", Json::array())) {
      lineage.push_back({{"from", "download"},
                         {"path", download["url"]},
                         {"etag", download["etag"]},
                         {"used_by", record.label}});
    }
    for (const RecordedFile& input : record.inputs) {
      if (!seen.insert(input.label).second) continue;
      const Record* maker = archive.maker_of(input.label).first;
      lineage.push_back({{"from", maker != nullptr ? maker->stage : "source"},
                         {"path", input.label},
                         {"sha256", input.sha256},
                         {"used_by", record.label}});
      if (maker != nullptr && visited.insert(maker).second) open.push_back(maker);
    }
  }
  return lineage;
}

std::string lineage_text(const Json& lineage) {
  std::vector<std::string> origins{"download", "source"};
  for (const StageFolder& stage : kStages) origins.emplace_back(stage.stage);
  std::ranges::reverse(origins);
  std::string text;
  for (const std::string& origin : origins) {
    size_t count = 0;
    for (const Json& entry : lineage) {
      if (entry["from"] != origin || ++count > kMostListed) continue;
      const std::string proof = entry.contains("etag") ? "ETag " + entry.value("etag", "")
                                                       : entry.value("sha256", "").substr(0, 12);
      text += fmt::format("  {:10} {}  {}\n", origin, entry.value("path", ""), proof);
    }
    if (count > kMostListed) text += fmt::format("  {:10} and {} more\n", origin, count - kMostListed);
  }
  return text;
}

}  // namespace

Findings show(const Archive& archive, const fs::path& file) {
  const std::string label = label_of(archive, file);
  const auto [record, entry] = archive.maker_of(label);
  const fs::path path = archive.path_of(label);
  std::string state = entry->pruned ? "pruned" : "missing";
  if (fs::exists(path)) state = sha256_of_file(path) == entry->sha256 ? "intact" : "changed";
  const std::string kind = Schemas().kind_of(label);
  Json content = state == "intact" && !kind.empty() ? describe(path) : Json();
  const std::string summary = content.is_null() ? "" : summarise(content);
  const Json lineage = lineage_of(archive, *record);
  const Json& rest = record->rest;
  return {fmt::format(
              "{} is {}\n  SHA-256 {}\n{}Made by dart-{} {} at {} on {}\n  settings {}\n{}Lineage\n{}", label,
              state, entry->sha256, summary, record->stage, rest["build"].value("version", ""),
              rest["run"].value("finished", ""), rest["run"].value("host", ""),
              excerpt(rest["settings"].dump(), 800),
              rest.contains("notes") ? "  notes " + rest["notes"].dump() + "\n" : "", lineage_text(lineage)),
          {{"path", label},
           {"kind", kind},
           {"state", state},
           {"sha256", entry->sha256},
           {"content", content},
           {"record", record->label},
           {"settings", rest["settings"]},
           {"lineage", lineage}},
          state == "intact" || state == "pruned"};
}

}  // namespace dart
