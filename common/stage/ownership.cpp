#include "common/stage/ownership.h"

#include <algorithm>
#include <map>

#include "common/core/log.h"
#include "common/core/seal.h"
#include "common/stage/job.h"

namespace dart {
namespace {

bool has_hash(Workspace& workspace, const fs::path& path, const std::string& sha256) {
  return fs::is_regular_file(path) && workspace.hash(path) == sha256;
}

/// A copy of the folder may have put the file itself in place of its link.
bool stands_for(Workspace& workspace, const fs::path& link, const fs::path& target) {
  if (fs::is_symlink(link)) return fs::read_symlink(link) == target;
  return fs::is_regular_file(link) &&
         has_hash(workspace, (link.parent_path() / target).lexically_normal(), workspace.hash(link));
}

void add_listed(const fs::path& root, const Json& record, std::set<fs::path>& paths) {
  if (record.is_null()) return;
  for (const char* kind : {"outputs", "links"}) {
    for (const Json& entry : record[kind]) paths.insert(root / entry["path"].get<std::string>());
  }
}

/// Of the stages alone: what dart-synth and dart-import wrote are a study's sources.
std::map<fs::path, std::string> recorded_hashes(const Layout& layout) {
  std::map<fs::path, std::string> hashes;
  for (const StageFolder& stage : kStages) {
    for (const fs::path& file : files_under(layout.records() / stage.stage)) {
      Json record = read_record(file);
      for (const Json& output : record["outputs"])
        hashes[layout.root / output["path"].get<std::string>()] = output["sha256"];
      for (const Json& link : record["links"]) hashes[layout.root / link["path"].get<std::string>()] = "";
    }
  }
  return hashes;
}

}  // namespace

bool is_present(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

bool is_within(const fs::path& path, const fs::path& folder) {
  return (path / "").native().starts_with((folder / "").native());
}

std::vector<fs::path> own_files(Workspace& workspace, const Json& record) {
  std::vector<fs::path> files;
  if (record.is_null()) return files;
  for (const char* kind : {"outputs", "links"}) {
    for (const Json& entry : record[kind]) {
      const fs::path label = entry["path"].get<std::string>();
      if (!stays_inside(label)) continue;  // a record may come from a copied folder
      fs::path path = workspace.root() / label;
      if (entry.contains("target") ? stands_for(workspace, path, entry["target"].get<std::string>())
                                   : has_hash(workspace, path, entry["sha256"]))
        files.push_back(std::move(path));
    }
  }
  return files;
}

fs::path move_to_free_name(const fs::path& file, const fs::path& place) {
  fs::path free = place;
  for (int number = 1; is_present(free); ++number) free = fmt::format("{}.{}", place.native(), number);
  if (free.has_parent_path()) fs::create_directories(free.parent_path());
  std::error_code other_disk;
  fs::rename(file, free, other_disk);
  if (other_disk) {
    fs::copy(file, free, fs::copy_options::copy_symlinks);
    fs::remove(file);
  }
  return free;
}

void set_aside(Workspace& workspace, const fs::path& file) {
  const fs::path label = fs::path(workspace.label(file)).relative_path();
  const fs::path kept = move_to_free_name(file, workspace.root() / "cache/replaced" / label);
  warn("{} has changed since it was written; it is now {}", file, kept);
}

void refuse_unsealed(const fs::path& file) {
  if (!is_present(file) ||
      (fs::is_regular_file(file) && (fs::is_empty(file) || has_seal(MappedFile(file).bytes()))))
    return;
  throw InputError("{} is in the way, and the pipeline did not write it; move it", file);
}

bool remove_work_folder(const fs::path& folder) {
  if (fs::is_symlink(folder)) return false;  // someone has put it away to keep
  Workspace workspace(folder);
  const auto remove = [&](const fs::path& file) {
    fs::remove(file);
    std::error_code not_empty;
    for (fs::path above = file.parent_path();
         above != folder.parent_path() && !fs::is_symlink(above) && fs::remove(above, not_empty);)
      above = above.parent_path();
  };
  bool had_records = false;
  for (const fs::path& root : {folder, folder / "cache"}) {
    for (const fs::path& file : files_under(Layout{root}.records())) {
      const Json record = read_record(file);
      if (record.is_null()) continue;
      had_records = true;
      std::ranges::for_each(own_files(workspace, record), remove);
      remove(file);
    }
  }
  for (const fs::path& file : files_under(folder)) {
    if (whole_path(file) != file) remove(file);
  }
  workspace.forget_hashes();
  std::error_code not_empty;
  fs::remove(workspace.cache_folder(), not_empty);
  if (fs::exists(workspace.lock_file())) remove(workspace.lock_file());
  return had_records;
}

Replacement::Replacement(Workspace& workspace, const std::vector<fs::path>& inputs, const Json& recorded,
                         const Json& pending, bool record_is_lost)
    : workspace_(workspace), inputs_(inputs), record_is_lost_(record_is_lost) {
  add_listed(workspace.root(), recorded, listed_);
  add_listed(workspace.root(), pending, listed_);
  obsolete_.insert_range(own_files(workspace, recorded));
  for (const fs::path& path : own_files(workspace, pending)) {
    if (obsolete_.insert(path).second) unrecorded_.insert(path);
  }
}

bool Replacement::is_input(const fs::path& path) {
  if (input_fingerprints_.empty()) {
    for (const fs::path& input : inputs_) input_fingerprints_.insert(fingerprint_of(input));
  }
  return input_fingerprints_.contains(fingerprint_of(path));
}

void Replacement::admit(const fs::path& path, const std::string& sha256) {
  if (!is_present(path)) return;
  if (is_input(path)) {
    throw InputError("{} is an input of the job that would write it; move it, or write in another folder",
                     path);
  }
  if (has_hash(workspace_, path, sha256) && (obsolete_.contains(path) || !fs::is_symlink(path))) {
    keep(path);
  } else if (obsolete_.contains(path)) {
    if (!unrecorded_.contains(path)) keep(path);  // until the new file takes its name
  } else if (!fs::is_directory(fs::symlink_status(path)) && (record_is_lost_ || listed_.contains(path))) {
    admit_changed(path);
  } else {
    throw InputError(
        "{} is in the way, and no record says that the pipeline wrote it; move it, or write in another "
        "folder",
        path);
  }
}

void Replacement::admit_changed(const fs::path& path) {
  if (!workspace_.repairs()) {
    throw InputError("{} has changed since it was written, and is kept; move it, or replace it with --force",
                     path);
  }
  changed_.push_back(path);
}

void Replacement::clear() {
  for (const fs::path& path : changed_) set_aside(workspace_, path);
  for (const fs::path& path : obsolete_) {
    if (fs::is_symlink(path) || !is_input(path)) fs::remove(path);
  }
}

std::vector<fs::path> find_sources(const fs::path& workdir, const std::vector<fs::path>& paths,
                                   std::string_view setting) {
  std::vector<fs::path> files = find_files(paths, setting);
  const auto is_inside = [&](const fs::path& file) { return is_within(file, workdir); };
  if (std::ranges::none_of(files, is_inside)) return files;

  const Layout layout{workdir};
  Workspace workspace(workdir);
  const auto written = recorded_hashes(layout);
  const std::set<fs::path> bookkeeping{layout.records(),   layout.checkpoints(), layout.forecasts(),
                                       layout.hindcasts(), workdir / "cache",    workdir / "slurm"};
  const auto is_ours = [&](const fs::path& file) {
    const fs::path folder = workdir / *file.lexically_relative(workdir).begin();
    const bool is_named =
        std::ranges::any_of(paths, [&](const fs::path& path) { return is_within(path, folder); });
    const auto recorded = written.find(file);
    if (recorded == written.end()) return !is_named && bookkeeping.contains(folder);
    // In a folder that is named as a source, a changed file is the user's, and not a damaged output.
    return !is_named || has_hash(workspace, file, recorded->second);
  };
  std::erase_if(files, [&](const fs::path& file) { return is_inside(file) && is_ours(file); });
  if (files.empty())
    throw InputError("{}: it names only this study's own outputs; write them in another workdir", setting);
  return files;
}

}  // namespace dart
