#include <set>

#include "common/core/parallel.h"
#include "common/core/sha256.h"
#include "stages/audit/commands.h"
#include "stages/audit/contents.h"

namespace dart {
namespace {

constexpr size_t kMostListed = 10;

/// A pruned file counts as what it was. Empty if there is none.
std::string identity_of(const Archive& archive, const std::string& label) {
  const fs::path path = archive.path_of(label);
  if (fs::exists(path)) return sha256_of_file(path);
  const RecordedFile* entry = archive.maker_of(label).second;
  return entry != nullptr && entry->pruned ? entry->sha256 : "";
}

/// What the two records say was different.
std::string cause_of(const Archive& first, const Archive& second, const std::string& label) {
  const Record* one = first.maker_of(label).first;
  const Record* other = second.maker_of(label).first;
  if (one == nullptr || other == nullptr) return "";
  const Json changes = Json::diff(one->rest["settings"], other->rest["settings"]);
  if (!changes.empty()) return "the setting " + changes[0].value("path", "").substr(1) + " differs";
  const auto differing =
      std::ranges::mismatch(one->inputs, other->inputs, {}, &RecordedFile::sha256, &RecordedFile::sha256).in1;
  if (differing != one->inputs.end()) return "the input " + differing->label + " differs";
  return one->rest["build"] == other->rest["build"] ? "" : "the builds differ";
}

Json compare_label(const Archive& first, const Archive& second, const std::string& label) {
  const std::string one = identity_of(first, label);
  const std::string other = identity_of(second, label);
  if (one == other) return nullptr;
  if (one.empty() || other.empty())
    return {{"path", label},
            {"difference", "only in " + (one.empty() ? second : first).layout().root.string()}};
  const Difference difference = compare_files(first.path_of(label), second.path_of(label));
  return {{"path", label},
          {"difference", difference.text},
          {"largest", difference.largest ? Json(*difference.largest) : Json()},
          {"cause", cause_of(first, second, label)}};
}

}  // namespace

Findings diff(const Archive& first, const Archive& second, int threads) {
  size_t same = 0;
  for (const StageFolder& stage : stage_folders()) {
    std::set<std::string> both;
    for (const Archive* archive : {&first, &second}) {
      for (const std::string& label : archive->labels_under(stage.folder)) {
        if (!fs::is_symlink(archive->path_of(label)) && !label.ends_with(".partial")) both.insert(label);
      }
    }
    const std::vector<std::string> labels(both.begin(), both.end());
    std::vector<Json> files(labels.size());
    parallel_for(labels.size(), threads,
                 [&](size_t index) { files[index] = compare_label(first, second, labels[index]); });
    same += std::erase(files, Json());
    if (files.empty()) continue;

    std::ranges::stable_sort(files, std::greater(), [](const Json& file) {
      return file.value("largest", Json()).is_number() ? file["largest"].get<double>() : 1e300;
    });
    std::string text = fmt::format("They part at {}: {} of its {} files differ.\n", stage.stage, files.size(),
                                   labels.size());
    for (const Json& file : std::span(files).first(std::min(files.size(), kMostListed))) {
      const std::string cause = file.value("cause", "");
      text += fmt::format("  {}: {}{}\n", file.value("path", ""), file.value("difference", ""),
                          cause.empty() ? "" : " (" + cause + ")");
    }
    return {text, {{"stage", stage.stage}, {"files", files}}, false};
  }
  return {fmt::format("All {} artifacts are identical.\n", same),
          {{"stage", nullptr}, {"files", Json::array()}},
          true};
}

}  // namespace dart
