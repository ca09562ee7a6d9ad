#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/arrays/array.h"
#include "common/core/json.h"
#include "common/core/time.h"
#include "common/stage/layout.h"
#include "common/stage/workspace.h"

namespace dart {

/// What one job writes. Files wait under hidden names, and take their own only when the job has succeeded.
class Outputs {
 public:
  explicit Outputs(int threads) : threads_(threads) {}
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  ~Outputs();

  void write(const fs::path& path, std::string_view bytes);
  void write_npy(const fs::path& path, const Array& array);

  /// Adds the format version, unless it names its own.
  void write_json(const fs::path& path, Json object);

  /// For a file that is too large for memory, or that a library writes. Returns the hidden name to write it
  /// under.
  fs::path reserve(const fs::path& path);

  /// A relative symbolic link.
  void link(const fs::path& path, const fs::path& target);

  /// Records an input that came from a service.
  void downloaded(const std::string& url, const std::string& etag, size_t bytes);

  /// Records a fact about how the outputs were made.
  void note(const std::string& key, Json value) { facts_["notes"][key] = std::move(value); }

  /// Marks outputs that cost a download, which a change of region or band must not replace unasked.
  void protect() { facts_["protected"] = true; }

  /// Keeps what was written, but fails the job with this message, so that it is not current.
  void fail(const std::string& message) { facts_["failure"] = message; }

  /// The SHA-256 of each file so far. That of a reserved one is still empty.
  [[nodiscard]] const std::map<fs::path, std::string>& hashes() const { return hashes_; }

  /// The job's share of the stage's threads.
  [[nodiscard]] int threads() const { return threads_; }

 private:
  friend class Ledger;

  void write_pieces(const fs::path& path, std::span<const std::string_view> pieces);

  int threads_;
  std::map<fs::path, std::string> hashes_;
  std::map<fs::path, fs::path> links_;
  Json facts_ = Json::object();
};

/// The unit of staleness: a function from input files and settings to output files, with one record.
struct Job {
  std::string name;          ///< unique in its stage
  std::optional<Time> time;  ///< decides its shard, and whether --only picks it
  std::vector<fs::path> inputs;
  Json settings = Json::object();  ///< all that shapes the outputs, and no paths
  std::function<void(Outputs&)> make;
  bool redo = false;  ///< even if it is current
};

/// Whether it has the fields of a record that stages and tools read.
bool is_record(const Json& record);

/// Null if there is none that can be read.
Json read_record(const fs::path& file);

/// Records, stored studies and checkpoints carry their own hash. How a file breaks it; empty if it is sound,
/// or none of those.
std::string own_hash_fault(const Layout& layout, const fs::path& file);

/// One stage's records, as records/STAGE/JOB.json.
class Ledger {
 public:
  /// `version` is that of the stage's algorithm: raising it makes every record stale.
  Ledger(Workspace& workspace, std::string stage, int version)
      : workspace_(workspace), stage_(std::move(stage)), version_(version) {}

  /// Null if there is none that can be read.
  [[nodiscard]] Json record(const std::string& name) const;

  /// The names of the recorded jobs in a subfolder of the stage's records.
  [[nodiscard]] std::vector<std::string> names(const std::string& folder = "") const;

  /// The first output that is missing or changed; empty if all are intact.
  [[nodiscard]] std::string damaged_output(const Json& record) const;

  /// The first input that is missing or changed; empty if all are as recorded.
  [[nodiscard]] std::string changed_input(const Json& record) const {
    return first_changed(record["inputs"]);
  }

  /// Why the job must run; empty if it is current.
  [[nodiscard]] std::string why_stale(const Job& job) const;

  /// Runs the job under its lock, unless another process has just done so. Publishes its outputs in place
  /// of the earlier ones, by the rule in ownership.h, and records them with the hash of the study's settings.
  void make(const Job& job, int threads, const std::string& study) const;

  /// For a current job: if its sources now lie elsewhere, notes where, and the study that names them.
  void follow_moved_sources(const Job& job, const std::function<std::string()>& study) const;

  /// From within the job: its outputs stay, but are no longer current.
  void mark_unfinished(const std::string& name) const;

  /// Removes an output that no stage reads, and notes in the record that it is not missed.
  void prune(const std::string& name, const fs::path& output) const;

  /// Removes a job's record, and those of its outputs that have not changed.
  void retire(const std::string& name) const;

  [[nodiscard]] fs::path record_path(const std::string& name) const { return folder() / (name + ".json"); }

 private:
  [[nodiscard]] fs::path folder() const { return workspace_.root() / "records" / stage_; }
  void store(const std::string& name, Json record) const;
  [[nodiscard]] std::string first_changed(const Json& files) const;
  [[nodiscard]] std::string input_hash(const fs::path& input) const;
  void clear_way(const Job& job, const Outputs& outputs) const;
  void publish(const Job& job, const Outputs& outputs, Json made) const;

  Workspace& workspace_;
  std::string stage_;
  int version_;
};

}  // namespace dart
