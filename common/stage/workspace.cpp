#include "common/stage/workspace.h"

#include <sys/stat.h>

#include "common/core/error.h"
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

Workspace::Workspace(const fs::path& root)
    : root_(root), prefix_((root / "").string()), known_(load_hashes()) {}

std::string Workspace::label(const fs::path& path) const {
  return path.native().starts_with(prefix_) ? path.native().substr(prefix_.size()) : path.native();
}

std::string Workspace::hash(const fs::path& path) {
  const std::string fingerprint = fingerprint_of(path);
  if (fingerprint.empty()) return "";
  const std::string name = label(path);
  {
    const std::scoped_lock lock(mutex_);
    const auto found = known_.find(name);
    if (found != known_.end() && found->second.fingerprint == fingerprint) return found->second.sha256;
  }
  std::string sha256 = sha256_of_file(path);
  const std::scoped_lock lock(mutex_);
  known_[name] = learnt_[name] = {fingerprint, sha256};
  return sha256;
}

void Workspace::remember(const fs::path& path, const std::string& sha256) {
  const Known known{fingerprint_of(path), sha256};
  const std::string name = label(path);
  const std::scoped_lock lock(mutex_);
  known_[name] = learnt_[name] = known;
}

Workspace::Hashes Workspace::load_hashes() const {
  Hashes hashes;
  if (!fs::exists(cache_file())) return hashes;
  const MappedFile file(cache_file());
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
  known_.clear();
  learnt_.clear();
  fs::remove(cache_file());
}

void Workspace::save_hashes() {
  if (learnt_.empty()) return;
  const NamedLock held = lock("hashes");
  Hashes merged = std::exchange(learnt_, {});
  merged.merge(load_hashes());
  std::string text;
  for (const auto& [name, known] : merged)
    text += known.sha256 + '\t' + known.fingerprint + '\t' + name + '\n';
  write_atomically(cache_file(), text);
}

fs::path require_artifact(const fs::path& root, const fs::path& path) {
  if (fs::exists(path)) return path;
  const auto writer =
      std::ranges::find(kStages, path.lexically_relative(root).begin()->native(), &StageFolder::folder);
  if (writer == kStages.end()) throw InputError("{} does not exist", path);
  throw MissingArtifact("{} does not exist yet; run dart-{} first, or dart-run", path, writer->stage);
}

}  // namespace dart
