#include "stages/run/status.h"

#include "common/core/text.h"
#include "stages/run/slurm.h"

namespace dart {
namespace {

struct State {
  std::string name;
  std::string why;
};

/// From the newest submission that holds the target, unless the stage has succeeded since.
std::optional<State> slurm_state(const std::vector<SlurmTask>& tasks, const std::string& target,
                                 fs::file_time_type succeeded) {
  std::optional<State> state;
  fs::path submission;
  for (const SlurmTask& task : tasks) {
    if (task.target != target) continue;
    if (std::exchange(submission, task.submission) != task.submission) state.reset();
    if (task.failed() && fs::last_write_time(task.log) > succeeded)
      state = {"failed", "see " + task.log.string()};
    if (task.in_queue && !state) state = {"queued", "Slurm job " + task.job};
  }
  return state;
}

State state_of(const Layout& layout, const MakeTarget& target, const std::vector<SlurmTask>& tasks) {
  if (target.why.empty()) return {"current", ""};
  const fs::path file = layout.last_outcome(target.name);
  const Json stored = fs::exists(file) ? Json::parse(read_file(file), nullptr, false) : Json();
  const Outcome last = stored.is_object() ? stored.get<Outcome>() : Outcome();
  const auto succeeded =
      stored.is_object() && last.status == 0 ? fs::last_write_time(file) : fs::file_time_type::min();
  if (const auto state = slurm_state(tasks, target.name, succeeded)) return *state;
  if (target.why == target.outcome.error) return {"failed", target.why};
  if (last.status != 0) return {"failed", last.error};
  return {"stale", target.why};
}

}  // namespace

void print_status(Stage& stage, const Dag& dag, bool as_json) {
  const std::vector<SlurmTask> tasks = slurm_tasks(stage.layout());
  const std::vector<MakeTarget> plan = dag.plan(queued_targets(tasks));
  size_t width = 0;
  for (const MakeTarget& target : plan) width = std::max(width, target.name.size());
  Json all = Json::array();
  if (!as_json) fmt::print("{:{}}  {:7}  {:>11}  Why\n", "Stage", width, "State", "Up to date");
  for (const MakeTarget& target : plan) {
    const auto [state, why] = state_of(stage.layout(), target, tasks);
    const Outcome& counts = target.outcome;
    all.push_back({{"target", target.name},
                   {"state", state},
                   {"jobs", counts.jobs},
                   {"stale", counts.stale},
                   {"why", why}});
    const std::string done =
        counts.jobs == 0 ? "-" : fmt::format("{}/{}", counts.jobs - counts.stale, counts.jobs);
    if (!as_json)
      fmt::print("{}\n", trim(fmt::format("{:{}}  {:7}  {:>11}  {}", target.name, width, state, done,
                                          why.substr(0, why.find('\n')))));
  }
  if (as_json) fmt::print("{}", json_text(all));
}

}  // namespace dart
