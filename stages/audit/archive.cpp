#include "stages/audit/archive.h"

#include "common/core/parallel.h"
#include "common/core/seal.h"
#include "stages/audit/schemas.h"

namespace dart {
namespace {

std::vector<RecordedFile> take_files(Json& record, const char* key) {
  std::vector<RecordedFile> files;
  for (const Json& entry : record[key])
    files.push_back({entry["path"], entry["sha256"], entry.contains("pruned")});
  record.erase(key);
  return files;
}

/// The fault, if there is one.
std::string read_record(const fs::path& file, const Schemas& schemas, Record& record) {
  const std::string text = read_file(file);
  if (!is_sealed(text)) return "the record does not match its own SHA-256";
  record.rest = Json::parse(text, nullptr, false);
  if (record.rest.is_discarded()) return "the record is not JSON";
  if (std::string violation = schemas.violation("record", record.rest); !violation.empty()) return violation;
  record.job = record.rest["job"];
  record.inputs = take_files(record.rest, "inputs");
  record.outputs = take_files(record.rest, "outputs");
  for (const RecordedFile& output : record.outputs) {
    if (!stays_inside(output.label)) return "it names an output outside the work folder";
  }
  return "";
}

/// Names each input outside the work folder by where the study has it now.
void locate_sources(const Layout& layout, SourcePlaces& places, std::vector<Record>& records) {
  std::set<fs::path> sources;
  std::set<std::string> studies;
  for (const Record& record : records) {
    studies.insert(record.rest.value("study", ""));
    for (const RecordedFile& input : record.inputs) {
      if (input.label.starts_with('/')) sources.insert(input.label);
    }
  }
  for (const std::string& hash : studies) {
    if (fs::is_regular_file(layout.study(hash)))
      places.follow_renamed_folders(Json::parse(read_file(layout.study(hash)), nullptr, false), sources);
  }
  std::map<std::string, std::string> located;
  for (const fs::path& source : sources) located[source] = places.locate(source);
  for (Record& record : records) {
    for (RecordedFile& input : record.inputs) {
      if (const auto found = located.find(input.label); found != located.end()) input.label = found->second;
    }
  }
}

}  // namespace

std::vector<StageFolder> stage_folders() {
  std::vector<StageFolder> folders;
  for (const StageFolder& stage : kStages) {
    if (std::ranges::count(folders, stage.folder, &StageFolder::folder) == 0) folders.push_back(stage);
  }
  return folders;
}

Archive::Archive(const fs::path& root, int threads, SourcePlaces sources)
    : layout_{root}, sources_(std::move(sources)) {
  if (!fs::exists(layout_.records()))
    throw InputError("{} is not a work folder, or nothing has run in it: it has no records", root);
  for (const StageFolder& stage : kStages) {
    for (const std::string& label : labels_under(fs::path("records") / stage.stage)) {
      if (label.ends_with(".json")) records_.push_back({.label = label, .stage = std::string(stage.stage)});
    }
  }
  const Schemas schemas;
  std::vector<std::string> faults(records_.size());
  parallel_for(records_.size(), threads, [&](size_t index) {
    faults[index] = read_record(path_of(records_[index].label), schemas, records_[index]);
  });
  for (size_t index = 0; index < faults.size(); ++index) {
    if (!faults[index].empty()) damaged_[records_[index].label] = faults[index];
  }
  std::erase_if(records_, [&](const Record& record) { return damaged_.contains(record.label); });
  locate_sources(layout_, sources_, records_);
  for (const Record& record : records_) {
    for (const RecordedFile& output : record.outputs) makers_[output.label] = {&record, &output};
  }
}

std::pair<const Record*, const RecordedFile*> Archive::maker_of(const std::string& label) const {
  const auto found = makers_.find(label);
  return found == makers_.end() ? decltype(found->second){} : found->second;
}

std::optional<Target> Archive::quantity() const {
  try {
    return target_in(read_json(layout_.samples().grids()));
  } catch (const std::exception&) {
    return std::nullopt;  // `check` names that file's fault
  }
}

std::vector<std::string> Archive::labels_under(const fs::path& folder) const {
  std::vector<std::string> labels;

  const size_t prefix = (layout_.root / "").native().size();
  for (const fs::path& file : files_under(layout_.root / folder))
    labels.push_back(file.native().substr(prefix));
  std::ranges::sort(labels);
  return labels;
}

}  // namespace dart
