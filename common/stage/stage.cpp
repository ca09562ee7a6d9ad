#include "common/stage/stage.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <set>

#include "common/core/parallel.h"
#include "common/core/random.h"
#include "common/core/text.h"

namespace dart {
namespace {

/// A service that is down, or a fault in every file, should not be met once for each of thousands of items.
constexpr int kFailuresInARow = 12;

/// Stages free and allocate the same large arrays over and over. Left alone, glibc hands each back to the
/// kernel, and page faults then cost more than the work.
void keep_freed_memory() {
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, -1);
}

int report(const std::exception& error) {
  log_line(Severity::kError, error.what());
  return exit_status(error);
}

int run_and_report(const Program& program, int argc, const char* const* argv,
                   const std::function<void(Stage&)>& work) {
  const auto arguments = parse_command_line(program, argc, argv);
  if (!arguments) return 0;
  start_log("dart-" + program.name, arguments->quiet);
  Stage stage(program, *arguments);
  try {
    work(stage);
  } catch (const MissingArtifact&) {
    if (!arguments->dry_run) throw;
    inform("would run, once the stages before it have");
  }
  stage.finish();
  return stage.status();
}

}  // namespace

const Study& Stage::study() {
  if (study_) return *study_;
  const bool by_default = arguments_.config.empty() && !alone_;
  return study_.emplace(load_study(by_default ? "pipeline.yaml" : arguments_.config, arguments_.overrides));
}

void Stage::write_in(const fs::path& folder) { workspace_.emplace(folder); }

Workspace& Stage::workspace() { return workspace_ ? *workspace_ : workspace_.emplace(study().workdir); }

std::vector<std::string> Stage::models() {
  std::vector<std::string> all;
  for (const auto& [name, settings] : study().models) all.push_back(name);
  for (const std::string& name : arguments_.models) {
    if (!study().models.contains(name)) {
      throw InputError("--model {}: the study has no such model; it has {}", excerpt(name),
                       fmt::join(all, ", "));
    }
  }
  if (!arguments_.models.empty()) {
    std::erase_if(all,
                  [&](const std::string& name) { return std::ranges::count(arguments_.models, name) == 0; });
  }
  return all;
}

bool Stage::in_shard(Time time) const {
  const auto& [index, count] = arguments_.shard;
  return std::cmp_equal(hash_of(time.time_since_epoch().count()) % count, index);
}

bool Stage::selects(Time time) const {
  return in_shard(time) && (arguments_.only.empty() || std::ranges::count(arguments_.only, time) > 0);
}

void Stage::check_only(const std::vector<Time>& times) const {
  for (const Time time : arguments_.only) {
    if (std::ranges::count(times, time) == 0) {
      throw InputError("--only {}: that is not among this stage's {} times", iso(time), times.size());
    }
  }
}

size_t Stage::run(const std::string& what, std::vector<Job> jobs, int workers) {
  std::erase_if(jobs, [&](const Job& job) { return job.time && !selects(*job.time); });
  if (jobs.empty()) return 0;
  const Ledger records = ledger();
  if (jobs.size() == 1) {
    parallel_for(jobs[0].inputs.size(), threads(),
                 [&](size_t index) { workspace().hash(jobs[0].inputs[index]); });
  }
  std::vector<std::string> reasons(jobs.size());
  parallel_for(jobs.size(), threads(), [&](size_t index) {
    jobs[index].redo |= arguments_.force;
    reasons[index] = records.why_stale(jobs[index]);
  });

  std::vector<Job> stale;
  std::string first_reason;
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (reasons[index].empty()) continue;
    if (stale.empty()) first_reason = jobs[index].name + ": " + reasons[index];
    stale.push_back(std::move(jobs[index]));
  }
  if (stale.empty()) {
    inform("{}: {}current", what, jobs.size() > 1 ? fmt::format("all {} ", jobs.size()) : "");
  } else if (arguments_.dry_run) {
    inform("{}: would make {} of {} ({})", what, stale.size(), jobs.size(), first_reason);
  } else {
    make_all(what, stale, workers > 0 ? workers : threads());
  }
  return stale.size();
}

size_t Stage::run(const std::string& what, Job job) {
  std::vector<Job> jobs;
  jobs.push_back(std::move(job));
  return run(what, std::move(jobs));
}

void Stage::make_all(const std::string& what, const std::vector<Job>& jobs, int workers) {
  const Ledger records = ledger();
  const int threads_each = std::max(1, threads() / static_cast<int>(std::min<size_t>(workers, jobs.size())));
  const Stopwatch clock;
  std::atomic<size_t> made{0};
  std::atomic<int> failures_in_a_row{0};
  std::set<std::string> reported;
  std::mutex reporting;
  {
    Progress progress(what, jobs.size());
    parallel_for(jobs.size(), workers, [&](size_t index) {
      if (stop_requested() || failures_in_a_row >= kFailuresInARow) return;
      try {
        records.make(jobs[index], threads_each);
        ++made;
        failures_in_a_row = 0;
      } catch (const std::exception& error) {
        const std::scoped_lock lock(reporting);
        if (stop_requested()) return;
        if (dynamic_cast<const AccessError*>(&error) != nullptr) request_stop();
        ++failures_in_a_row;
        if (reported.insert(error.what()).second) fail(report(error));
      }
      progress.advance();
    });
  }
  if (made == jobs.size()) {
    inform("{}: {} in {}", what, jobs.size() > 1 ? fmt::format("made {}", jobs.size()) : "done",
           format_duration(clock.seconds()));
  } else if (jobs.size() > 1) {
    warn("{}: {} of {} are not made; what is done is kept, and running again does the rest", what,
         jobs.size() - made, jobs.size());
  }
}

void Stage::retire_others(const std::vector<Job>& jobs, const std::string& folder) {
  if (arguments_.dry_run || arguments_.shard.count > 1 || !arguments_.only.empty()) return;
  std::set<std::string> wanted;
  for (const Job& job : jobs) wanted.insert(job.name);
  const Ledger records = ledger();
  for (const std::string& name : records.names(folder)) {
    if (!wanted.contains(name)) records.retire(name);
  }
}

bool Stage::keeps_download(const std::string& name, const Json& settings) {
  if (arguments_.force) return false;
  const Json record = ledger().record(name);
  if (!record.contains("protected") || !ledger().damaged_output(record).empty()) return false;
  for (const auto& [key, value] : settings.items()) {
    const Json before = record["settings"].value(key, Json());
    if (before != value) {
      throw InputError(
          "{} holds downloads for the {} {}, and the settings now ask for {}. Downloads cost hours: use "
          "another "
          "workdir, or replace them with --force",
          workspace().root(), key, before.dump(), value.dump());
    }
  }
  return record["algorithm_version"] == program_.algorithm_version;
}

std::unique_ptr<NamedLock> Stage::take_turn() {
  if (environment("DART_TAKE_TURNS").empty()) return nullptr;
  return std::make_unique<NamedLock>(workspace().lock_file(), "network");
}

void Stage::finish() {
  if (workspace_ && !arguments_.dry_run) workspace_->save_hashes();
}

int run_stage(const Program& program, int argc, const char* const* argv,
              const std::function<void(Stage&)>& work) {
  keep_freed_memory();
  start_log("dart-" + program.name, false);
  // make hides its recipes' exit statuses, so dart-run asks for them here.
  const std::string status_file = environment("DART_STATUS_FILE");
  int status = 0;
  try {
    status = run_and_report(program, argc, argv, work);
  } catch (const std::exception& error) {
    status = report(error);
  }
  if (status != 0 && !status_file.empty())
    std::ofstream(status_file, std::ios::app).put(static_cast<char>(status));
  return status;
}

}  // namespace dart
