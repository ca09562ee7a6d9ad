#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dart {

namespace fs = std::filesystem;

/// An open file descriptor.
class Descriptor {
 public:
  /// `flags` as for open(2). A file that cannot be read is an InputError.
  Descriptor(const fs::path& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return descriptor_; }

  /// Fills `into` from this offset on, or throws.
  void read(size_t offset, std::span<char> into) const;

 private:
  int descriptor_;
  fs::path path_;
};

/// Writes a new file piece by piece, making the folder if need be. A failed write leaves no file.
class FileWriter {
 public:
  explicit FileWriter(const fs::path& path);
  void write(std::string_view bytes);
  void finish();

 private:
  [[noreturn]] void fail() const;

  fs::path path_;
  Descriptor file_;
};

/// A file's bytes, paged in as they are touched.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

/// A new folder that goes, with its content, when this does.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// Removes the temporary folders that killed runs left in `parent`, and nothing else.
void remove_temporary_folders(const fs::path& parent);

/// Holds the lock called `name` in a lock file, against other threads and processes, until it goes.
class NamedLock {
 public:
  enum class Mode : char { kWait, kTry };

  NamedLock(const fs::path& lock_file, std::string_view name, Mode mode = Mode::kWait);

  [[nodiscard]] bool held() const { return held_; }

 private:
  Descriptor file_;
  bool held_ = false;
};

template <class T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// Absolute, with links followed and no slash at the end. It need not exist.
fs::path resolved(const fs::path& path);

/// So that memory does not grow with its size.
void read_in_pieces(const fs::path& path, const std::function<void(std::string_view)>& take);

std::string read_file(const fs::path& path);

/// A file that someone typed, without its byte-order mark and with \n for each line end. Refuses one that is
/// too large or is not text.
std::string read_typed_text(const fs::path& path, size_t most_bytes);

/// Writes the pieces end to end, making the folder if need be. A failed write leaves no file.
void write_file(const fs::path& path, std::span<const std::string_view> pieces);

/// The hidden name under which `path` is written until it is whole.
fs::path partial_path(const fs::path& path);

/// The name that a file takes once it is whole, for messages. `path` itself unless it is such a hidden name.
fs::path whole_path(const fs::path& path);

/// Whole or absent. Two writers of one path must hold a lock.
void write_atomically(const fs::path& path, std::string_view bytes);

/// The files that a setting names: files, folders (searched in depth, without hidden entries) and
/// patterns with * or ?. A file or folder that exists is never taken for a pattern. Sorted, each once.
std::vector<fs::path> find_files(const std::vector<fs::path>& paths, std::string_view setting);

/// Every file and link in a folder, hidden ones too, in no order. None if it does not exist.
std::vector<fs::path> files_under(const fs::path& folder);

/// Whether it is relative, and never goes up.
bool stays_inside(const fs::path& path);

}  // namespace dart
