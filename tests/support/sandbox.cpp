#include "tests/support/sandbox.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>

#include "common/core/sha256.h"
#include "common/core/text.h"

namespace dart::test {
namespace {

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

bool operator==(const Result& result, const Refusal& refusal) {
  return result.status == refusal.status &&
         std::ranges::all_of(refusal.words, [&](const std::string& word) { return result.says(word); });
}

std::ostream& operator<<(std::ostream& out, const Refusal& refusal) {
  return out << fmt::format("{} with {}", refusal.status, refusal.words);
}

Result Process::wait() const {
  int ending = 0;
  ::waitpid(id, &ending, 0);
  return {WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending), read_file(log)};
}

Sandbox::Sandbox() : root_(resolved(folder_.path() / "a café's $HOME")) {
  fs::create_directories(root_);
  variables = {{"HOME", root_}, {"PATH", DART_BIN_DIR ":" + environment("PATH")}, {"TMPDIR", folder_.path()}};
}

Process Sandbox::start(Words command) {
  Words assignments;
  for (const auto& [name, value] : variables) assignments.push_back(name + "=" + value);
  command.insert(command.begin(), "/usr/bin/env");  // finds the program on the PATH given here
  Process process{0, folder_.path() / fmt::format("{}.log", ++started_)};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, process.log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&actions, 1, 2);
  posix_spawn_file_actions_addchdir_np(&actions, root_.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int failure = ::posix_spawn(&process.id, command[0].c_str(), &actions, &attributes,
                                    pointers_to(command).data(), pointers_to(assignments).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw Error("cannot start {}", command);
  return process;
}

Result Sandbox::must(const Words& command) {
  Result result = run(command);
  if (result.status != 0) throw Error("{} gave {}:\n{}", command, result.status, result.log);
  return result;
}

void Sandbox::study(const Words& times, const std::string& yaml) {
  write("times.txt", fmt::format("{}\n", fmt::join(times, "\n")));
  write("pipeline.yaml", "catalog: {times: times.txt}\n" + yaml + "\n");
  must({"dart-catalog"});
}

void Sandbox::synthesize(int scenes, const std::string& start) {
  must({"dart-synth", "--out", "archive", "--scenes", std::to_string(scenes), "--start", start, "--set",
        std::string("region=") + kSmallRegion});
  write("pipeline.yaml", fmt::format(R"(region: {}
period: {{start: 2015-01-01, end: 2024-12-31}}
catalog: {{path: archive/catalog.nc}}
era5: {{path: archive/era5}}
himawari: {{path: archive/himawari}}
split: {{val: 0.2, test: 0.2, gap_hours: 6}}
device: cpu
models:
  tiny: {{grid: coarse, width: 4, epochs: 2, learning_rate: 0.01, batch_size: 4}}
)",
                                     kSmallRegion));
}

std::map<std::string, std::string> Sandbox::artifacts(const fs::path& workdir) const {
  std::map<std::string, std::string> hashes;
  for (const auto& entry : fs::recursive_directory_iterator(root_ / workdir)) {
    const fs::path relative = entry.path().lexically_relative(root_ / workdir);
    const std::string top = *relative.begin();
    const bool is_artifact =
        top != "records" && top != "cache" && top != "checkpoints" && top != "downloads" && top != "slurm";
    if (is_artifact && entry.is_regular_file()) hashes[relative] = sha256_of_file(entry.path());
  }
  return hashes;
}

fs::path test_data() {
  const std::string folder = environment("DART_TEST_DATA");
  return folder.empty() ? fs::path() : resolved(folder);
}

double pooled_score(const std::vector<CsvRow>& scores, const std::string& variant,
                    const std::string& metric) {
  for (const CsvRow& row : scores) {
    if (row.at("variant") == variant && row.at("cohort") == "all" && row.at("aggregate") == "pooled" &&
        row.at("metric") == metric && (row.at("threshold_k") == "220" || row.at("threshold_k").empty())) {
      return parse_number(row.at("value")).value();
    }
  }
  throw Error("there is no {} {}", variant, metric);
}

void flip_byte(const fs::path& file) {
  std::string bytes = read_file(file);
  char& middle = bytes[bytes.size() / 2];
  middle = static_cast<char>(~middle);
  write_atomically(file, bytes);
}

}  // namespace dart::test
