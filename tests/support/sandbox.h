#pragma once

#include <sys/types.h>

#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "common/core/csv.h"
#include "common/core/json.h"

namespace dart::test {

using Words = std::vector<std::string>;

/// A small region across the seam between segments 3 and 4.
constexpr const char* kSmallRegion = "{north: 23, south: 21.5, west: 89, east: 90.5, step: 0.05}";
constexpr const char* kTestKey = "0123-secret-token";

struct Result {
  int status = 0;
  std::string log;  ///< both output streams

  [[nodiscard]] bool says(std::string_view text) const { return log.contains(text); }

  // So that a failed check prints the log.
  bool operator==(int expected) const { return status == expected; }
  friend std::ostream& operator<<(std::ostream& out, const Result& result) {
    return out << result.status << "\n" << result.log;
  }
};

/// A status, and words that the log must hold.
struct Refusal {
  Words words;
  int status = 2;

  friend bool operator==(const Result& result, const Refusal& refusal);
  friend std::ostream& operator<<(std::ostream& out, const Refusal& refusal);
};

struct Process {
  pid_t id;
  fs::path log;

  [[nodiscard]] Result wait() const;
};

/// A scratch folder, with a space and an accent in its name, in which the real executables run. They see none
/// of the user's keys, proxies or home folder.
class Sandbox {
 public:
  Sandbox();

  [[nodiscard]] fs::path operator/(const fs::path& relative) const { return root_ / relative; }
  void write(const fs::path& relative, std::string_view bytes) const {
    write_atomically(root_ / relative, bytes);
  }
  [[nodiscard]] std::string read(const fs::path& relative) const { return read_file(root_ / relative); }
  [[nodiscard]] Json json(const fs::path& relative) const { return read_json(root_ / relative); }
  [[nodiscard]] std::vector<CsvRow> csv(const fs::path& relative) const {
    return read_csv(root_ / relative, {});
  }
  [[nodiscard]] bool has(const fs::path& relative) const { return fs::exists(root_ / relative); }

  /// The first word is a program on the PATH, which starts with our executables. It leads a new process
  /// group.
  Process start(Words command);
  Result run(const Words& command) { return start(command).wait(); }

  /// Runs a command that must succeed.
  Result must(const Words& command);

  /// Writes pipeline.yaml with this text and a list of these times, and runs dart-catalog.
  void study(const Words& times, const std::string& yaml);

  /// A synthetic archive of the small region, with a pipeline.yaml for a tiny model called `tiny`.
  void synthesize(int scenes = 30, const std::string& start = "2019-12-07");

  /// The SHA-256 of each file in a work folder, except for records, caches, checkpoints and downloads.
  [[nodiscard]] std::map<std::string, std::string> artifacts(const fs::path& workdir = "work") const;

  std::map<std::string, std::string> variables;

 private:
  TemporaryFolder folder_;
  fs::path root_;
  int started_ = 0;
};

/// The folder of real files that DART_TEST_DATA names; empty if it is unset.
fs::path test_data();

/// A value of scores.csv: all pixels, pooled, at 220 K.
double pooled_score(const std::vector<CsvRow>& scores, const std::string& variant, const std::string& metric);

/// Inverts the bits of the byte in the middle of a file.
void flip_byte(const fs::path& file);

}  // namespace dart::test
