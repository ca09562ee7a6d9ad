#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/stage/stage.h"

namespace dart {

/// One target of Makefile.pipeline, and how it stands.
struct MakeTarget {
  std::string name;  ///< regrid, or train-dart
  std::vector<std::string> after;
  Outcome outcome;  ///< of its dry run
  std::string why;  ///< it has work to do; empty if it is current

  [[nodiscard]] std::string stage() const { return name.substr(0, name.find('-')); }
  [[nodiscard]] std::string model() const { return name == stage() ? "" : name.substr(stage().size() + 1); }
};

/// MODEL:STAGE:SOURCES for each model of the study, which tells Makefile.pipeline what makes it.
std::string makers_of(const Study& study);

/// The stage that makes the study's scenes: observe or himawari.
std::string scene_maker_of(const Study& study);

/// Makefile.pipeline, for one study and one goal.
class Dag {
 public:
  /// An empty goal is the whole pipeline. Throws for one that does not exist.
  Dag(Stage& stage, const std::string& goal, bool refresh, std::string run = "latest");

  /// Runs the stages, with --dry-run if that was given, and returns their worst exit status. Bad input in one
  /// stops the others.
  [[nodiscard]] int run() const;

  /// Asks each stage what it would do, and writes only the cache of hashes. Each target comes after those
  /// that it follows. Those in `unsettled` count as due, whatever they say now.
  [[nodiscard]] std::vector<MakeTarget> plan(const std::set<std::string>& unsettled = {}) const;

  /// Those same targets, without asking.
  [[nodiscard]] std::vector<MakeTarget> targets() const;

  /// The flags, among --force, --refresh, --only and --shard, that the command line gives this target.
  [[nodiscard]] std::vector<std::string> flags_of(const MakeTarget& target) const;

  /// Whether any target has such flags, so that work may be due although nothing has changed.
  [[nodiscard]] bool has_flags() const { return refresh_ || !goal_flags_.empty(); }

  [[nodiscard]] const std::string& goal() const { return goal_; }

  /// Lists the events for real, in `workdir`, and uses that folder from now on.
  [[nodiscard]] int move_to_scratch(const fs::path& workdir);

 private:
  [[nodiscard]] std::map<std::string, std::string> variables(bool dry_run) const;

  Arguments arguments_;
  std::vector<std::string> models_;
  std::string makers_;
  std::string scene_maker_;
  bool whole_;
  std::string goal_;
  bool refresh_;
  std::string run_;
  fs::path hindcasts_;
  std::vector<std::string> goal_flags_;
};

}  // namespace dart
