#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "stages/run/dag.h"
#include "stages/run/site.h"

namespace dart {

/// The last line of the log of a task that succeeded.
constexpr std::string_view kTaskFinished = "This task has finished.\n";

/// The work that is due in one stage, as one Slurm job or job array.
struct SlurmJob {
  std::string stage;
  std::vector<std::string> after;    ///< stages in the same submission
  std::map<int, std::string> tasks;  ///< each array index with its target; -1 alone for a plain job
  std::vector<std::string> flags;
  Resources resources;
  int most_at_once = 0;  ///< 0 for no limit
  bool may_use_gpu = false;

  [[nodiscard]] bool is_array() const { return !tasks.contains(-1); }
  /// A forecast, which is the stage `run`, does too.
  [[nodiscard]] bool downloads() const { return stage == "run" || find_stage(stage)->downloads; }
  [[nodiscard]] bool per_model() const {
    return find_stage(stage) != nullptr && find_stage(stage)->per_model;
  }
};

/// A job as Slurm knows it.
struct JobId {
  std::string number;
  std::string cluster;  ///< empty for the local one

  auto operator<=>(const JobId&) const = default;
};

/// Makes the request for a GPU and the setting `device` agree, for a job that runs networks.
void settle_device(SlurmJob& job, const Study& study);

/// Groups the targets that have work to do.
std::vector<SlurmJob> slurm_jobs(const Dag& dag, const std::vector<MakeTarget>& plan, const Study& study,
                                 const std::map<std::string, Resources>& site);

/// STAGE.log, or STAGE-TASK.log in an array.
std::string log_name(const std::string& stage, int task);

/// A script that runs in `folder`, on the pipeline.yaml there. The settings in `secrets`, and a `setup` with
/// a password, go to private files that the script reads.
std::string sbatch_script(const SlurmJob& job, const fs::path& folder,
                          const std::vector<std::string>& secrets);

/// Submits the scripts with their dependencies, after the jobs `earlier`, and lists each in jobs.txt, as
/// STAGE NUMBER or STAGE NUMBER CLUSTER.
std::string submit_script(const std::vector<SlurmJob>& jobs, const std::set<JobId>& earlier);

}  // namespace dart
