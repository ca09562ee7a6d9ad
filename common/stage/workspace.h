#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/core/file.h"

namespace dart {

/// A file's size, times and inode, which any change to it alters. Empty if it does not exist.
std::string fingerprint_of(const fs::path& path);

/// A work folder: its locks, and the hashes of its files and their sources, cached by size, times and inode.
class Workspace {
 public:
  explicit Workspace(const fs::path& root, bool repairs = true);

  [[nodiscard]] const fs::path& root() const { return root_; }

  /// Whether an output that has changed is made again. Not in a folder whose files people edit.
  [[nodiscard]] bool repairs() const { return repairs_; }

  /// How records name a file: relative inside the folder, so that it can move, and absolute outside.
  [[nodiscard]] std::string label(const fs::path& path) const;

  /// The SHA-256 of a file; empty if it does not exist. Safe from any thread.
  std::string hash(const fs::path& path);

  /// Notes the hash of a file that was just written.
  void remember(const fs::path& path, const std::string& sha256);

  /// Merges what this process learnt into the cache on disk.
  void save_hashes();

  /// Makes every file be read again.
  void forget_hashes();

  [[nodiscard]] fs::path cache_folder() const { return root_ / "cache/hashes"; }
  [[nodiscard]] fs::path lock_file() const { return root_ / "cache/lock"; }
  [[nodiscard]] NamedLock lock(std::string_view name, NamedLock::Mode mode = NamedLock::Mode::kWait) const {
    return {lock_file(), name, mode};
  }

 private:
  struct Known {
    std::string fingerprint;
    std::string sha256;
  };
  using Hashes = std::unordered_map<std::string, Known>;

  /// One file of the cache. A stage loads only those of the folders that it looks in.
  struct Shelf {
    Hashes known;
    Hashes learnt;
  };

  [[nodiscard]] Hashes load_hashes(const std::string& shelf) const;

  /// Under the mutex.
  Shelf& shelf_of(const std::string& label);
  void learn(const std::string& label, const Known& known);

  fs::path root_;
  std::string prefix_;
  bool repairs_;
  std::mutex mutex_;
  std::unordered_map<std::string, Shelf> shelves_;
};

/// Returns `path` if it exists. Otherwise throws, naming the stage that writes it in the work folder `root`.
fs::path require_artifact(const fs::path& root, const fs::path& path);

}  // namespace dart
