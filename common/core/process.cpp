#include "common/core/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "common/core/error.h"

namespace dart {

fs::path bin_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

Mailbox::Mailbox() : descriptor_(::memfd_create("dart", 0)) {
  if (descriptor_ < 0) throw Error("too many files are open");
}

Mailbox::~Mailbox() { ::close(descriptor_); }

Child::Child(Command command) {
  std::vector<char*> words;
  words.reserve(command.words.size() + 1);
  for (std::string& word : command.words) words.push_back(word.data());
  words.push_back(nullptr);
  id_ = ::fork();
  if (id_ < 0) throw Error("cannot start {}: there are too many processes", command.words[0]);
  if (id_ > 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  for (const auto& [name, value] : command.variables) ::setenv(name.c_str(), value.c_str(), 1);
  if (command.output != nullptr) {
    const int file = ::open(command.output->path().c_str(), O_WRONLY | O_APPEND);
    ::dup2(command.errors_only ? STDERR_FILENO : file, STDOUT_FILENO);
    ::dup2(file, STDERR_FILENO);
  }
  ::execvp(words[0], words.data());
  ::_exit(kCannotStart);
}

std::optional<int> Child::reap(int options) const {
  int ending = 0;
  if (::waitpid(id_, &ending, options) == 0) return std::nullopt;
  return WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
}

std::optional<int> Child::poll() { return reap(WNOHANG); }

void Child::terminate() const { ::kill(id_, SIGTERM); }

}  // namespace dart
