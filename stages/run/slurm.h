#pragma once

#include <string>
#include <vector>

#include "stages/run/dag.h"

namespace dart {

/// One task of an earlier submission.
struct SlurmTask {
  fs::path submission;  ///< its folder
  std::string target;
  std::string job;      ///< Slurm's id
  std::string cluster;  ///< empty for the local one
  fs::path log;
  bool in_queue = false;  ///< waiting or running

  /// Whether it started, and ended without finishing.
  [[nodiscard]] bool failed() const;
};

/// The tasks of every submission from this work folder, oldest first.
std::vector<SlurmTask> slurm_tasks(const Layout& layout);

std::set<std::string> queued_targets(const std::vector<SlurmTask>& tasks);

/// Writes the scripts for the work that is due, and submits them unless this is a dry run.
void submit_to_slurm(Stage& stage, const Dag& dag, const std::string& site_file);

/// Submits `dart-run forecast` or `hindcast` as one job, since its stages take seconds each.
void submit_forecast(Stage& stage, const std::string& target, const std::string& run,
                     const std::string& site_file);

}  // namespace dart
