#include "common/stage/workspace.h"

#include <sys/stat.h>

#include "common/core/error.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/stage/layout.h"

namespace dart {
namespace {

constexpr size_t kHashLength = 64;

}  // namespace

std::string fingerprint_of(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "";
  return fmt::format("{}:{}.{}:{}.{}:{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_ino);
}

Workspace::Workspace(const fs::path& root, bool repairs)
    : root_(root), prefix_((root / "").string()), repairs_(repairs) {}

std::string Workspace::label(const fs::path& path) const {
  return path.native().starts_with(prefix_) ? path.native().substr(prefix_.size()) : path.native();
}

std::string Workspace::hash(const fs::path& path) {
  const std::string fingerprint = fingerprint_of(path);
  if (fingerprint.empty()) return "";
  const std::string name = label(path);
  {
    const std::scoped_lock lock(mutex_);
    const Hashes& known = shelf_of(name).known;
    const auto found = known.find(name);
    if (found != known.end() && found->second.fingerprint == fingerprint) return found->second.sha256;
  }
  std::string sha256 = sha256_of_file(path);
  learn(name, {fingerprint, sha256});
  return sha256;
}

void Workspace::remember(const fs::path& path, const std::string& sha256) {
  learn(label(path), {fingerprint_of(path), sha256});
}

void Workspace::learn(const std::string& label, const Known& known) {
  const std::scoped_lock lock(mutex_);
  Shelf& shelf = shelf_of(label);
  shelf.known[label] = shelf.learnt[label] = known;
}

Workspace::Shelf& Workspace::shelf_of(const std::string& label) {
  // A folder of the work folder, or one model's part of it.
  const auto parts = split(label, "/");
  std::string name(parts[0].empty() || parts.size() == 1 ? "sources" : parts[0]);
  if (!parts[0].empty() && parts.size() > 2) name += fmt::format("-{}", parts[1]);
  const auto [place, is_new] = shelves_.try_emplace(name + ".tsv");
  if (is_new) place->second.known = load_hashes(place->first);
  return place->second;
}

Workspace::Hashes Workspace::load_hashes(const std::string& shelf) const {
  Hashes hashes;
  if (!fs::exists(cache_folder() / shelf)) return hashes;
  const MappedFile file(cache_folder() / shelf);
  const auto lines = split(file.bytes(), "\n");
  hashes.reserve(lines.size());
  for (const std::string_view line : lines) {
    const auto cells = split(line, "\t");
    if (cells.size() == 3 && cells[0].size() == kHashLength) {
      hashes[std::string(cells[2])] = {std::string(cells[1]), std::string(cells[0])};
    }
  }
  return hashes;
}

void Workspace::forget_hashes() {
  shelves_.clear();
  for (const fs::path& file : files_under(cache_folder())) {
    if (file.extension() == ".tsv" && !load_hashes(file.filename()).empty()) fs::remove(file);
  }
}

void Workspace::save_hashes() {
  for (auto& [name, shelf] : shelves_) {
    if (shelf.learnt.empty()) continue;
    const NamedLock held = lock("hashes");
    Hashes merged = std::exchange(shelf.learnt, {});
    merged.merge(load_hashes(name));
    std::string text;
    for (const auto& [label, known] : merged)
      text += known.sha256 + '\t' + known.fingerprint + '\t' + label + '\n';
    write_atomically(cache_folder() / name, text);
  }
}

fs::path require_artifact(const fs::path& root, const fs::path& path) {
  if (fs::exists(path)) return path;
  const auto writer =
      std::ranges::find(kStages, path.lexically_relative(root).begin()->native(), &StageFolder::folder);
  if (writer == kStages.end()) throw InputError("{} does not exist", path);
  throw MissingArtifact("{} does not exist yet; run dart-{} first, or dart-run", path, writer->stage);
}

}  // namespace dart
