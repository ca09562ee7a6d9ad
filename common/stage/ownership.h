#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/core/json.h"
#include "common/stage/workspace.h"

// The one rule of writing and deleting: a file is ours if a record lists it with the content that it has.
// No other file is deleted or overwritten. One that is listed but has changed may be damaged or edited, so
// a repair sets it aside.
namespace dart {

/// Unlike fs::exists, also for a link that leads nowhere.
bool is_present(const fs::path& path);

/// By their names alone. A folder is within itself.
bool is_within(const fs::path& path, const fs::path& folder);

/// The outputs and links of a record that are still as it says. None for a null record.
std::vector<fs::path> own_files(Workspace& workspace, const Json& record);

/// Moves a file to `place`, or to the first free name of place.1, place.2 and so on. Returns that.
fs::path move_to_free_name(const fs::path& file, const fs::path& place);

/// Moves a changed file into the workspace's cache/replaced, and says so.
void set_aside(Workspace& workspace, const fs::path& file);

/// For a file that no record lists, and that has its own hash instead. Throws if another kind has its name.
void refuse_unsealed(const fs::path& file);

/// Removes the files that a folder's records list, those records and its cache, and the folders that this
/// leaves empty. Returns whether it had any records.
bool remove_work_folder(const fs::path& folder);

/// Clears the way for one job's new files, in full or not at all.
class Replacement {
 public:
  /// `recorded` is the job's record, and `pending` that of a run that was killed as it published; either may
  /// be null. If `record_is_lost`, the job has run here, and what it wrote is unknown.
  Replacement(Workspace& workspace, const std::vector<fs::path>& inputs, const Json& recorded,
              const Json& pending, bool record_is_lost);

  /// Throws unless a file with this hash may take the place.
  void admit(const fs::path& path, const std::string& sha256);

  /// For a place that already holds what it should.
  void keep(const fs::path& path) { obsolete_.erase(path); }

  /// Throws unless a file of ours that has changed may be set aside.
  void admit_changed(const fs::path& path);

  /// Sets the changed files aside, and removes those of ours that nothing replaces.
  void clear();

 private:
  bool is_input(const fs::path& path);

  Workspace& workspace_;
  const std::vector<fs::path>& inputs_;
  std::set<std::string> input_fingerprints_;
  bool record_is_lost_;
  std::set<fs::path> listed_;
  std::set<fs::path> obsolete_;
  std::set<fs::path> unrecorded_;  ///< ours by the pending record alone, which is about to be replaced
  std::vector<fs::path> changed_;
};

/// Like find_files, but without what the pipeline wrote in `workdir`, which a folder or pattern may take in.
std::vector<fs::path> find_sources(const fs::path& workdir, const std::vector<fs::path>& paths,
                                   std::string_view setting);

}  // namespace dart
