#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/core/file.h"

// For the tools beside the stages. No stage starts another program.
namespace dart {

/// The folder of this executable, which holds the others too.
fs::path bin_folder();

/// Makefile.pipeline and data-schema/ lie here.
inline fs::path share_folder() { return bin_folder().parent_path() / "share/dart"; }

/// A file in memory that child processes can append to by its path. A kill leaves nothing of it.
class Mailbox {
 public:
  Mailbox();
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  [[nodiscard]] fs::path path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  [[nodiscard]] std::string read() const { return read_file(path()); }

 private:
  int descriptor_;
};

struct Command {
  std::vector<std::string> words;                ///< never seen by a shell
  std::map<std::string, std::string> variables;  ///< added to the environment
  const Mailbox* output = nullptr;               ///< takes both streams
  bool errors_only = false;                      ///< or only its errors, while its output joins ours
};

/// The exit status of a program that is not on the PATH.
constexpr int kCannotStart = 127;

/// A running program. It gets SIGTERM if this process dies.
class Child {
 public:
  explicit Child(Command command);

  /// Its exit status, or 128 plus the signal that ended it.
  int wait() { return reap(0).value_or(1); }
  std::optional<int> poll();
  void terminate() const;

 private:
  [[nodiscard]] std::optional<int> reap(int options) const;

  pid_t id_ = 0;
};

}  // namespace dart
