#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/core/log.h"
#include "common/settings/study.h"
#include "common/stage/command_line.h"
#include "common/stage/job.h"
#include "common/stage/layout.h"
#include "common/stage/outcome.h"

namespace dart {

/// For work that is cheaper on several stale jobs together. `prepare` is called for each wave, before its
/// jobs.
struct Waves {
  size_t size = 0;  ///< 0 for one wave of all
  std::function<void(std::span<const Job>)> prepare;
};

/// What a stage's function works with. The function describes jobs; this chooses, skips, runs, records
/// and reports them.
class Stage {
 public:
  explicit Stage(Program program) : program_(std::move(program)) {}

  void set_arguments(Arguments arguments) { arguments_ = std::move(arguments); }

  /// Called first by a program that works in a folder of its own, and needs no pipeline.yaml.
  void stand_alone() { alone_ = true; }

  /// Puts the records in `folder` and not in the study's work folder. Unless it is a forecast's or the
  /// hindcasts', it is the user's, and an output that has changed there is replaced only with --force.
  void write_in(const fs::path& folder);

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  [[nodiscard]] int threads() const { return arguments_.threads; }
  const Study& study();
  Layout layout() { return {study().workdir}; }
  Workspace& workspace();
  Ledger ledger() { return {workspace(), program_.name, program_.algorithm_version}; }

  /// The resolved values of one section of the settings, for a job's record.
  Json settings(const std::string& section) { return values_of(study()).at(section); }

  /// An earlier stage's artifact, which must exist.
  fs::path input(const fs::path& path) { return require_artifact(study().workdir, path); }

  /// The models that --model names, by their own name or their sweep's, or all. With `maker`, those of them
  /// that this stage makes.
  std::vector<std::string> models(std::string_view maker = "");

  /// Whether --shard takes in the item at this time.
  [[nodiscard]] bool in_shard(Time time) const;

  /// Whether --only and --shard both do.
  [[nodiscard]] bool selects(Time time) const;

  /// Refuses an --only that is not among the stage's times.
  void check_only(const std::vector<Time>& times) const;

  /// Runs the selected jobs that are stale, `workers` at a time (by default one a thread). A job that fails
  /// is reported and sets the exit status, and the others go on. Returns how many were stale.
  size_t run(const std::string& what, std::vector<Job> jobs, int workers = 0, const Waves& waves = {});
  size_t run(const std::string& what, Job job);

  /// Ahead of `run`, for large inputs that many jobs share.
  void hash_inputs(const Job& job);

  /// Removes what was made by jobs that are no longer among these, in one subfolder of the records.
  /// Of several shards the first does it, and --only leaves it to a whole run.
  void retire_others(const std::vector<Job>& jobs, const std::string& folder = "");

  /// Whether a protected download is intact under this name. Throws if it was made with other values of
  /// `settings`, unless --force allows replacing it.
  bool keeps_download(const std::string& name, const Json& settings);

  /// Notes a failure that has already been reported.
  void fail(int status) { outcome_.status = worse_status(outcome_.status, status); }

  /// Reports a failure and notes it.
  void fail(const std::exception& error);
  [[nodiscard]] int status() const { return outcome_.status; }

  /// Whether dart-audit is replaying some jobs, named in the file DART_REPLAY. No other job runs then.
  [[nodiscard]] static bool is_replay();

  /// For dart-run's plans, which ask of many models in one process: each --model has its own outcome.
  void work_model_by_model(const std::function<void(Stage&)>& work);

  /// Saves the hash cache, and tells dart-run how the stage went.
  void finish();

 private:
  /// Stores the settings for replays, and returns their hash. Empty outside a study's work folder.
  std::string store_study();
  [[nodiscard]] bool in_study_folder() const;
  bool selects(const std::string& model);
  void keep_outcome();
  void tell_outcome(const std::string& target);

  /// Under a local make, waits until no other stage that takes turns is running: two would fight over the
  /// cores or the GPU, and fewer threads each would change their results. It comes before any job's lock.
  std::unique_ptr<NamedLock> take_turn();
  void make_all(const std::string& what, const std::vector<Job>& jobs, int workers, const Waves& waves);

  Program program_;
  Arguments arguments_;
  bool alone_ = false;
  std::optional<Study> study_;
  std::optional<Workspace> workspace_;
  Outcome outcome_;
};

/// The observed field of one time: in observations/ or in himawari/, as the study has it.
inline fs::path scene_file(const Study& study, Time time) {
  const Layout layout{study.workdir};
  return study.observes() ? layout.observation(time) : layout.himawari(time);
}

/// The whole of a stage's main: parses, calls `work`, and turns errors into a message and an exit status.
int run_stage(const Program& program, int argc, const char* const* argv,
              const std::function<void(Stage&)>& work);

}  // namespace dart
