#include "common/stage/stage.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>

#include "common/core/parallel.h"
#include "common/core/random.h"
#include "common/core/sha256.h"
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

/// A service's address goes whole, since its query may hold a token, and no replay needs it.
void drop_secrets(Json& settings) {
  if (settings.is_string()) settings = without_passwords(settings.get<std::string>());
  if (!settings.is_structured()) return;
  if (settings.contains("url") && !settings["url"].is_object()) settings.erase("url");
  for (Json& part : settings) drop_secrets(part);
}

}  // namespace

const Study& Stage::study() {
  if (study_) return *study_;
  const bool by_default = arguments_.config.empty() && !alone_;
  Study loaded = load_study(by_default ? "pipeline.yaml" : arguments_.config, arguments_.overrides);
  if (!alone_ && !loaded.observes()) check_levels(loaded, Target());
  loaded.note = without_passwords(loaded.note);  // it goes into records and products
  return study_.emplace(std::move(loaded));
}

void Stage::write_in(const fs::path& folder) {
  const bool is_ours =
      !alone_ && (folder == layout().hindcasts() || folder.parent_path() == layout().forecasts());
  workspace_.emplace(folder, is_ours || arguments_.force);
}

Workspace& Stage::workspace() { return workspace_ ? *workspace_ : workspace_.emplace(study().workdir); }

bool Stage::selects(const std::string& model) {
  const auto is_named = [&](const std::string& name) {
    return std::ranges::count(arguments_.models, name) > 0;
  };
  return arguments_.models.empty() || is_named(model) || is_named(study().models.at(model).entry);
}

std::vector<std::string> Stage::models(std::string_view maker) {
  std::set<std::string> known;
  for (const auto& [name, settings] : study().models) known.insert({name, settings.entry});
  for (const std::string& name : arguments_.models) {
    if (!known.contains(name)) {
      throw InputError("--model {}: the study has no such model; it has {}", excerpt(name),
                       excerpt(fmt::format("{}", fmt::join(known, ", ")), 400));
    }
  }
  std::vector<std::string> chosen;
  for (const auto& [name, settings] : study().models) {
    if (selects(name) && (maker.empty() || settings.maker() == maker)) chosen.push_back(name);
  }
  if (chosen.empty() && !arguments_.models.empty()) {
    const std::string other = models().front();
    throw InputError("--model {}: dart-{} makes that model, not dart-{}", other,
                     study().models.at(other).maker(), maker);
  }
  if (chosen.empty()) inform("the study has no model for this stage");
  return chosen;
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

size_t Stage::run(const std::string& what, std::vector<Job> jobs, int workers, const Waves& waves) {
  std::erase_if(jobs, [&](const Job& job) { return job.time && !selects(*job.time); });
  if (is_replay()) {
    const std::set<std::string> wanted = Json::parse(read_file(environment("DART_REPLAY")));
    std::erase_if(jobs, [&](const Job& job) { return !wanted.contains(job.name); });
  }
  if (jobs.empty()) return 0;
  const Ledger records = ledger();
  if (jobs.size() == 1) hash_inputs(jobs[0]);
  std::vector<std::string> reasons(jobs.size());
  parallel_for(jobs.size(), threads(), [&](size_t index) {
    jobs[index].redo |= arguments_.force;
    reasons[index] = records.why_stale(jobs[index]);
  });

  std::vector<Job> stale;
  std::string first_reason;
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (reasons[index].empty()) {
      if (!arguments_.dry_run) records.follow_moved_sources(jobs[index], [&] { return store_study(); });
      continue;
    }
    if (stale.empty()) first_reason = jobs[index].name + ": " + reasons[index];
    stale.push_back(std::move(jobs[index]));
  }
  outcome_.jobs += jobs.size();
  outcome_.stale += stale.size();
  if (outcome_.reason.empty()) outcome_.reason = first_reason;
  if (stale.empty()) {
    inform("{}: {}current", what, jobs.size() > 1 ? fmt::format("all {} ", jobs.size()) : "");
  } else if (arguments_.dry_run) {
    inform("{}: would make {} of {} ({})", what, stale.size(), jobs.size(), first_reason);
  } else {
    make_all(what, stale, workers > 0 ? workers : threads(), waves);
  }
  return stale.size();
}

void Stage::hash_inputs(const Job& job) {
  Workspace& folder = workspace();
  parallel_for(job.inputs.size(), threads(), [&](size_t index) { folder.hash(job.inputs[index]); });
}

size_t Stage::run(const std::string& what, Job job) {
  std::vector<Job> jobs;
  jobs.push_back(std::move(job));
  return run(what, std::move(jobs));
}

void Stage::make_all(const std::string& what, const std::vector<Job>& jobs, int workers, const Waves& waves) {
  const Ledger records = ledger();
  const int threads_each = std::max(1, threads() / static_cast<int>(std::min<size_t>(workers, jobs.size())));
  const std::string study_hash = store_study();
  const auto turn = take_turn();
  const Stopwatch clock;
  std::atomic<size_t> made{0};
  std::atomic<int> failures_in_a_row{0};
  std::set<std::string> reported;
  std::mutex reporting;
  {
    Progress progress(what, jobs.size());
    const auto make_one = [&](const Job& job) {
      if (stop_requested() || failures_in_a_row >= kFailuresInARow) return;
      try {
        records.make(job, threads_each, study_hash);
        ++made;
        failures_in_a_row = 0;
      } catch (const std::exception& error) {
        const std::scoped_lock lock(reporting);
        if (stop_requested()) return;
        if (dynamic_cast<const AccessError*>(&error) != nullptr) request_stop();
        ++failures_in_a_row;
        if (reported.insert(error.what()).second) fail(error);
      }
      progress.advance();
    };
    for (std::span rest(jobs); !rest.empty() && failures_in_a_row < kFailuresInARow;) {
      const std::span wave = rest.first(waves.size == 0 ? rest.size() : std::min(waves.size, rest.size()));
      if (waves.prepare) waves.prepare(wave);
      parallel_for(wave.size(), workers, [&](size_t index) { make_one(wave[index]); });
      rest = rest.subspan(wave.size());
    }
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
  if (arguments_.dry_run || arguments_.shard.index > 0 || !arguments_.only.empty()) return;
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
  if (!program_.takes_turns || environment("DART_TAKE_TURNS").empty()) return nullptr;
  return std::make_unique<NamedLock>(workspace().lock_file(), "network");
}

void Stage::fail(const std::exception& error) {
  const bool waits = dynamic_cast<const MissingArtifact*>(&error) != nullptr;
  outcome_.waits |= waits;
  if (waits && arguments_.dry_run) {
    inform("would run, once the stages before it have");
    return;
  }
  log_line(Severity::kError, error.what());
  if (outcome_.error.empty()) outcome_.error = without_passwords(error.what());
  fail(exit_status(error));
}

bool Stage::is_replay() { return !environment("DART_REPLAY").empty(); }

bool Stage::in_study_folder() const {
  return !alone_ && study_ && (!workspace_ || workspace_->root() == study_->workdir);
}

std::string Stage::store_study() {
  if (!in_study_folder()) return "";
  Json settings = frozen(study());
  settings.erase("workdir");
  drop_secrets(settings);
  const std::string text = json_text(settings);
  std::string hash = sha256(text);
  const NamedLock held = workspace().lock("studies");
  if (workspace().hash(layout().study(hash)) != hash) write_atomically(layout().study(hash), text);
  return hash;
}

void Stage::keep_outcome() {
  const StageFolder* stage = find_stage(program_.name);
  if (stage == nullptr || !stage->in_study || !in_study_folder() || outcome_.waits ||
      !fs::exists(layout().root))
    return;
  std::vector<std::string> targets;
  for (const auto& [name, settings] : study().models) {
    if (selects(name) && stage->serves(settings.maker())) targets.push_back(program_.name + "-" + name);
  }
  // One shard's success says nothing of another's failure.
  if (status() == 0 && (arguments_.shard.count > 1 || !arguments_.only.empty())) return;
  const NamedLock held = workspace().lock("outcomes");
  for (const std::string& target : stage->per_model ? targets : std::vector{program_.name}) {
    write_atomically(layout().last_outcome(target), json_text(outcome_));
  }
}

void Stage::finish() {
  try {
    if (!arguments_.dry_run) keep_outcome();
    if (workspace_ && (!arguments_.dry_run ||
                       (!environment("DART_SAVE_HASHES").empty() && fs::exists(workspace_->lock_file()))))
      workspace_->save_hashes();
  } catch (const std::exception& error) {
    // These are only caches: a full disk has been reported by now, if it mattered.
    if (status() == 0) warn("{}", error.what());
  }
  tell_outcome(environment("DART_TARGET"));
}

void Stage::work_model_by_model(const std::function<void(Stage&)>& work) {
  for (const std::string& model : std::exchange(arguments_.models, {})) {
    arguments_.models = {model};
    try {
      work(*this);
    } catch (const std::exception& error) {
      fail(error);
    }
    tell_outcome(program_.name + "-" + model);
    outcome_ = {};
  }
}

void Stage::tell_outcome(const std::string& target) {
  outcome_.target = target;
  if (const std::string file = environment("DART_OUTCOMES"); !file.empty()) {
    std::ofstream(file, std::ios::app)
        << Json(outcome_).dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  }
}

int run_stage(const Program& program, int argc, const char* const* argv,
              const std::function<void(Stage&)>& work) {
  keep_freed_memory();
  start_log("dart-" + program.name, false);
  Stage stage(program);
  try {
    const auto arguments = parse_command_line(program, argc, argv);
    if (!arguments) return 0;
    start_log("dart-" + program.name, arguments->quiet);
    stage.set_arguments(*arguments);
    if (environment("DART_EACH_MODEL").empty()) {
      work(stage);
    } else {
      stage.work_model_by_model(work);
    }
    if (std::fflush(stdout) != 0) throw Error("cannot write the standard output: {}", std::strerror(errno));
  } catch (const std::exception& error) {
    stage.fail(error);
  }
  stage.finish();
  // Every file is closed by now, and LibTorch's static destructors would take longer than a small stage.
  std::fflush(nullptr);
  std::_Exit(stage.status());
}

}  // namespace dart
