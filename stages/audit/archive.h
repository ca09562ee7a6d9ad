#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/arrays/target.h"
#include "common/core/json.h"
#include "common/stage/layout.h"
#include "stages/audit/source_places.h"

namespace dart {

struct RecordedFile {
  std::string label;  ///< relative inside the work folder, and outside it where the study has it now
  std::string sha256;
  bool pruned = false;
};

struct Record {
  std::string label;  ///< of the record itself
  std::string stage;
  std::string job;
  std::vector<RecordedFile> inputs;
  std::vector<RecordedFile> outputs;
  Json rest;  ///< its other fields
};

/// A work folder's records, read without a lock or a cache, so that nothing in it changes.
class Archive {
 public:
  Archive(const fs::path& root, int threads, SourcePlaces sources = {});

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const SourcePlaces& sources() const { return sources_; }
  [[nodiscard]] fs::path path_of(const std::string& label) const { return layout_.root / label; }

  /// In the order of the stages.
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

  /// The records that cannot be trusted, each with its fault.
  [[nodiscard]] const std::map<std::string, std::string>& damaged() const { return damaged_; }

  /// The record of the job that wrote a file, and its entry there; nulls if there is none.
  [[nodiscard]] std::pair<const Record*, const RecordedFile*> maker_of(const std::string& label) const;

  /// What the samples hold; nothing if the file that says so is missing or cannot be read.
  [[nodiscard]] std::optional<Target> quantity() const;

  /// The labels of the files and links in a subfolder, sorted.
  [[nodiscard]] std::vector<std::string> labels_under(const fs::path& folder) const;

 private:
  Layout layout_;
  SourcePlaces sources_;
  std::vector<Record> records_;
  std::map<std::string, std::string> damaged_;
  std::map<std::string, std::pair<const Record*, const RecordedFile*>> makers_;
};

/// What a command found: for people, for programs, and whether all is well.
struct Findings {
  std::string text;
  Json json;
  bool sound = true;
};

/// Each folder once, in order. One that two stages share goes by the first.
std::vector<StageFolder> stage_folders();

}  // namespace dart
