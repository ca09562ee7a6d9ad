#include "stages/run/make_process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "common/core/error.h"
#include "common/core/file.h"
#include "common/core/parallel.h"

namespace dart {
namespace {

constexpr int kCannotStart = 127;

pid_t start(std::vector<std::string> command, const std::map<std::string, std::string>& variables) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  const pid_t child = ::fork();
  if (child < 0) throw Error("cannot start make: too many processes");
  if (child > 0) return child;
  // Make passes the signal on, so that no stage outlives a dart-run that was killed.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  // An outer make's options, such as -n or its job server, are not meant for this one.
  for (const char* name : {"MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEFILES"}) ::unsetenv(name);
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
  ::execvp(words[0], words.data());
  ::_exit(kCannotStart);
}

int worst_status(const fs::path& file) {
  int worst = 0;
  for (const char status : read_file(file)) worst = worse_status(worst, status);
  return worst;
}

}  // namespace

int run_make(const std::vector<std::string>& arguments, std::map<std::string, std::string> variables) {
  const fs::path bin = fs::read_symlink("/proc/self/exe").parent_path();
  const TemporaryFolder scratch;
  const fs::path status_file = scratch.path() / "status";
  write_file(status_file, {});
  variables.insert({{"DART_BIN", bin}, {"DART_STATUS_FILE", status_file}});
  std::vector<std::string> command{"make", "--keep-going", "--file",
                                   bin.parent_path() / "share/dart/Makefile.pipeline"};
  command.insert(command.end(), arguments.begin(), arguments.end());

  const pid_t make = start(command, variables);
  int ending = 0;
  for (bool told_to_stop = false; ::waitpid(make, &ending, WNOHANG) == 0; pause(0.005)) {
    // Or a wrong key would show only after hours of other downloads.
    if (!told_to_stop && worst_status(status_file) == kExitBadInput)
      told_to_stop = ::kill(make, SIGTERM) == 0;
  }
  if (WIFEXITED(ending) && WEXITSTATUS(ending) == kCannotStart)
    throw Error("cannot start make; put GNU make on the PATH");
  const int worst = worst_status(status_file);
  return worst == 0 && ending != 0 ? kExitFailure : worst;
}

}  // namespace dart
