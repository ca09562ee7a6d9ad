#include "common/core/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <regex>
#include <set>

#include "common/core/error.h"
#include "common/core/random.h"
#include "common/core/text.h"

namespace dart {
namespace {

fs::path with_folder_made(fs::path path) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  return path;
}

constexpr std::string_view kPartialEnding = ".dart.partial";
constexpr std::string_view kTemporaryName = "dart-XXXXXX";

/// The entries of a folder that one part of a pattern names. Brackets and backslashes stand for themselves
/// where that finds something, and are otherwise read as in the shell.
std::vector<fs::path> entries_named(const fs::path& folder, const std::string& part) {
  std::error_code absent;
  if (fs::exists(folder / part, absent)) return {folder / part};
  std::vector<fs::path> found;
  static const std::regex kSpecial(R"([\[\\])");
  for (const std::string& pattern : {std::regex_replace(part, kSpecial, R"(\$&)"), part}) {
    for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, absent)) {
      const fs::path name = entry.path().filename();
      if (::fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0) found.push_back(folder / name);
    }
    if (!found.empty()) break;
  }
  return found;
}

std::vector<fs::path> expand_pattern(const fs::path& pattern) {
  if (fs::exists(pattern)) return {pattern};
  if (pattern.empty()) return {};
  std::vector<fs::path> paths(1);
  for (const fs::path& part : pattern) {
    for (const fs::path& folder : std::exchange(paths, {})) paths.append_range(entries_named(folder, part));
  }
  return paths;
}

}  // namespace

Descriptor::Descriptor(const fs::path& path, int flags)
    : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0666)), path_(path) {
  if (descriptor_ >= 0) return;
  if (flags == O_RDONLY) throw InputError("cannot read {}: {}", path, std::strerror(errno));
  const int cause = errno;
  throw Error("cannot write {}: {}", whole_path(path), std::strerror(cause));
}

Descriptor::~Descriptor() { ::close(descriptor_); }

MappedFile::MappedFile(const fs::path& path) {
  const Descriptor file(path, O_RDONLY);
  struct stat status{};
  ::fstat(file.get(), &status);
  size_ = status.st_size;
  if (size_ == 0) return;
  data_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (data_ == MAP_FAILED) throw InputError("cannot read {}: {}", path, std::strerror(errno));
}

MappedFile::~MappedFile() {
  if (size_ > 0) ::munmap(data_, size_);
}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  std::string name = with_folder_made(parent / kTemporaryName);
  if (::mkdtemp(name.data()) == nullptr) throw Error("cannot write in {}: {}", parent, std::strerror(errno));
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void remove_temporary_folders(const fs::path& parent) {
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(parent, absent)) {
    const std::string name = entry.path().filename();
    const bool is_private = (entry.symlink_status().permissions() & fs::perms::all) == fs::perms::owner_all;
    if (name.size() == kTemporaryName.size() && name.starts_with("dart-") && is_private)
      fs::remove_all(entry);
  }
}

NamedLock::NamedLock(const fs::path& lock_file, std::string_view name, Mode mode)
    : file_(with_folder_made(lock_file), O_RDWR | O_CREAT) {
  // One byte of the file stands for each name. The kernel lets go of it when its holder dies.
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_start = static_cast<off_t>(hash_text(name) >> 2U);
  range.l_len = 1;
  held_ = ::fcntl(file_.get(), mode == Mode::kWait ? F_OFD_SETLKW : F_OFD_SETLK, &range) == 0;
  if (!held_ && errno != EAGAIN && errno != EACCES) {
    throw Error("cannot lock {}: {}; use a file system with locks", lock_file, std::strerror(errno));
  }
}

fs::path resolved(const fs::path& path) {
  return (fs::weakly_canonical(fs::absolute(path)) / "").parent_path();
}

void read_in_pieces(const fs::path& path, const std::function<void(std::string_view)>& take) {
  const Descriptor file(path, O_RDONLY);
  std::array<char, 1 << 17> buffer;
  while (const ssize_t got = ::read(file.get(), buffer.data(), buffer.size())) {
    if (got < 0) throw InputError("cannot read {}: {}", path, std::strerror(errno));
    take(std::string_view(buffer.data(), got));
  }
}

std::string read_file(const fs::path& path) {
  std::string bytes;
  read_in_pieces(path, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::string read_typed_text(const fs::path& path, size_t most_bytes) {
  std::string text;
  read_in_pieces(path, [&](std::string_view piece) {
    if (piece.contains('\0')) {
      throw InputError("{} is not UTF-8 text (UTF-16, or a binary file?); save it as UTF-8", path);
    }
    text += piece;
    if (text.size() > most_bytes) {
      throw InputError("{} is over the limit of {}", path, format_bytes(static_cast<double>(most_bytes)));
    }
  });
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  static const std::regex kLineEnd("\r\n?");
  return text.contains('\r') ? std::regex_replace(text, kLineEnd, "\n") : text;
}

void Descriptor::read(size_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t got = ::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (got <= 0) throw InputError("cannot read {}", path_);
    into = into.subspan(got);
    offset += got;
  }
}

FileWriter::FileWriter(const fs::path& path)
    : path_(path), file_(with_folder_made(path), O_WRONLY | O_CREAT | O_TRUNC) {}

void FileWriter::fail() const {
  const int cause = errno;
  ::unlink(path_.c_str());
  throw Error("cannot write {}: {}", whole_path(path_), std::strerror(cause));
}

void FileWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written < 0) fail();
    bytes.remove_prefix(written);
  }
}

void FileWriter::finish() {
  // Network file systems report a full disk only on closing.
  if (::close(::dup(file_.get())) != 0) fail();
}

void write_file(const fs::path& path, std::span<const std::string_view> pieces) {
  FileWriter file(path);
  for (const std::string_view piece : pieces) file.write(piece);
  file.finish();
}

fs::path partial_path(const fs::path& path) {
  return path.parent_path() / fmt::format(".{}{}", path.filename().native(), kPartialEnding);
}

fs::path whole_path(const fs::path& path) {
  const std::string name = path.filename();
  if (!name.starts_with('.') || !name.ends_with(kPartialEnding) || name == kPartialEnding) return path;
  return path.parent_path() / name.substr(1, name.size() - 1 - kPartialEnding.size());
}

void write_atomically(const fs::path& path, std::string_view bytes) {
  write_file(partial_path(path), {&bytes, 1});
  fs::rename(partial_path(path), path);
}

std::vector<fs::path> find_files(const std::vector<fs::path>& paths, std::string_view setting) {
  std::set<fs::path> files;
  for (const fs::path& pattern : paths) {
    const auto matches = expand_pattern(pattern);
    if (matches.empty()) throw InputError("{}: {} does not exist", setting, pattern);
    for (const fs::path& path : matches) {
      if (!fs::is_directory(path)) {
        files.insert(path);
        continue;
      }
      fs::recursive_directory_iterator entry(path, fs::directory_options::follow_directory_symlink);
      for (; entry != fs::recursive_directory_iterator(); ++entry) {
        if (entry->path().filename().string().starts_with('.')) {
          entry.disable_recursion_pending();
        } else if (entry->is_regular_file()) {
          files.insert(entry->path());
        }
      }
    }
  }
  return {files.begin(), files.end()};
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (entry.is_symlink() || entry.is_regular_file()) files.push_back(entry);
  }
  return files;
}

bool stays_inside(const fs::path& path) {
  return path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end();
}

}  // namespace dart
