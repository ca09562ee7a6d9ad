#include "stages/run/slurm.h"

#include <unistd.h>

#include <ranges>
#include <set>

#include "common/core/process.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/dataset/forecast_run.h"
#include "common/dataset/stored_model.h"
#include "stages/run/sbatch_scripts.h"
#include "stages/run/secrets.h"

namespace dart {
namespace {

std::vector<fs::path> submissions(const Layout& layout) {
  std::vector<fs::path> folders;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(layout.root / "slurm", absent)) {
    if (parse_number(entry.path().filename().string())) folders.push_back(entry);
  }
  std::ranges::sort(folders, {}, [](const fs::path& folder) { return std::stod(folder.filename()); });
  return folders;
}

/// Making it claims its number, against a forecast that is submitted at the same moment.
fs::path new_submission_folder(const Layout& layout) {
  const std::vector<fs::path> before = submissions(layout);
  fs::create_directories(layout.root / "slurm");
  for (int64_t number = before.empty() ? 1 : std::stoll(before.back().filename()) + 1;; ++number) {
    fs::path folder = layout.root / "slurm" / fmt::format("{:03}", number);
    if (fs::create_directory(folder)) return folder;
  }
}

/// Lines such as "123_4 dart-regrid". None on a machine without Slurm.
std::set<std::string> queued_tasks(const std::string& cluster) {
  // These variables would narrow the list, or turn it to another cluster.
  std::vector<std::string> words{"env", "-u", "SLURM_CLUSTERS"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(split(*entry, "=").front());
    if (name.starts_with("SQUEUE_")) words.insert(words.end(), {"-u", name});
  }
  words.insert(words.end(), {"squeue", "--noheader", "--all", "--array", fmt::format("--user={}", ::getuid()),
                             "--format=%i %j"});
  if (!cluster.empty()) words.push_back("--clusters=" + cluster);
  const Mailbox answer;
  const int status = Child({words, {}, &answer}).wait();
  const std::string text = answer.read();
  if (status != 0 && status != kCannotStart) throw TryLater("squeue failed: {}", excerpt(trim(text), 200));
  const auto lines = split(text, "\n");
  return {lines.begin(), lines.end()};
}

/// What the user asked for. Asking the same again, while it is under way, is not new work.
std::string request_of(Stage& stage, const Dag& dag) {
  Json request = Json::array({part_settings(stage.study()).open});
  for (const MakeTarget& target : dag.targets()) request.push_back({target.name, dag.flags_of(target)});
  return sha256(json_text(request));
}

void write_submission(Stage& stage, const std::string& request, const std::vector<SlurmJob>& jobs,
                      const std::set<JobId>& earlier, const fs::path& folder) {
  Json description{{"request", request}, {"format_version", kFormatVersion}};
  const PartedSettings settings = part_settings(stage.study());
  std::map<std::string, std::string> files{{"pipeline.yaml", json_text(settings.open)},
                                           {"submit.sh", submit_script(jobs, earlier)}};
  for (const SlurmJob& job : jobs) {
    files[job.stage + ".sbatch"] = sbatch_script(job, folder, settings.secrets);
    description["tasks"][job.stage] = job.tasks;
  }
  files["submission.json"] = json_text(description);
  for (const auto& [name, text] : files) write_atomically(folder / name, text);
}

void submit(Stage& stage, const std::string& request, const std::vector<SlurmJob>& jobs,
            const std::set<JobId>& under_way) {
  const fs::path folder = new_submission_folder(stage.layout());
  write_submission(stage, request, jobs, under_way, folder);
  size_t task_count = 0;
  for (const SlurmJob& job : jobs) task_count += job.tasks.size();
  inform("{} jobs of {} tasks in all; their scripts and logs are in {}", jobs.size(), task_count, folder);
  if (stage.arguments().dry_run) {
    inform("to submit them, run submit.sh there with sh");
  } else if (Child({{"sh", folder / "submit.sh"}, {}, nullptr}).wait() != 0) {
    throw InputError(
        "sbatch is missing or refused a job, so nothing is queued; check the site profile (--site)");
  }
}

/// An error that a stage meets now, with nothing before it left to do, it would meet again after hours in the
/// queue.
void refuse_known_errors(const std::vector<MakeTarget>& plan) {
  for (const MakeTarget& target : plan) {
    if (target.outcome.status == kExitBadInput && target.why == target.outcome.error)
      throw InputError("{}: {}", target.name, target.why);
  }
}

}  // namespace

bool SlurmTask::failed() const {
  return !in_queue && fs::exists(log) &&
         MappedFile(log).bytes().rfind(kTaskFinished) == std::string_view::npos;
}

std::vector<SlurmTask> slurm_tasks(const Layout& layout) {
  std::vector<SlurmTask> tasks;
  std::map<std::string, std::set<std::string>> queues;  // by cluster
  for (const fs::path& folder : submissions(layout)) {
    if (!fs::exists(folder / "jobs.txt")) continue;
    const Json description = read_json(folder / "submission.json");
    const std::string jobs = read_file(folder / "jobs.txt");
    for (const std::string_view line : split(jobs, "\n")) {
      const auto words = split(trim(line), " ");
      if (words.size() < 2 || !description.at("tasks").contains(words[0])) continue;
      const std::string stage(words[0]);
      const std::string cluster(words.size() > 2 ? words[2] : "");
      if (!queues.contains(cluster)) queues[cluster] = queued_tasks(cluster);
      for (const auto& [index, target] :
           description.at("tasks").at(stage).get<std::map<int, std::string>>()) {
        SlurmTask task{folder, target, std::string(words[1]), cluster, folder / log_name(stage, index)};
        task.in_queue = queues[cluster].contains(
            fmt::format("{}{} dart-{}", task.job, index < 0 ? "" : fmt::format("_{}", index), stage));
        tasks.push_back(std::move(task));
      }
    }
  }
  return tasks;
}

std::set<std::string> queued_targets(const std::vector<SlurmTask>& tasks) {
  std::set<std::string> targets;
  for (const SlurmTask& task : tasks) {
    if (task.in_queue) targets.insert(task.target);
  }
  return targets;
}

void submit_to_slurm(Stage& stage, const Dag& dag, const std::string& site_file) {
  const auto site = load_site(site_file);
  const Layout layout = stage.layout();
  std::vector<SlurmTask> tasks = slurm_tasks(layout);
  std::set<JobId> under_way;
  for (const SlurmTask& task : tasks) {
    if (task.in_queue) under_way.insert({task.job, task.cluster});
  }
  // A forecast from cron is not the study's last submission.
  std::erase_if(tasks,
                [](const SlurmTask& task) { return task.target == "forecast" || task.target == "hindcast"; });
  bool last_is_alive = false;
  bool last_has_failed = false;
  for (const SlurmTask& task : tasks) {
    last_is_alive |= task.submission == tasks.back().submission && task.in_queue;
    const bool cancelled = !task.in_queue && !fs::exists(task.log);
    last_has_failed |= task.submission == tasks.back().submission && (cancelled || task.failed());
  }
  const std::set<std::string> queued = queued_targets(tasks);
  const std::vector<MakeTarget> plan = dag.plan(queued);
  // Forced work looks due even when it is done.
  const bool covered = dag.has_flags() || std::ranges::all_of(plan, [&](const MakeTarget& target) {
                         return target.outcome.stale == 0 || queued.contains(target.name);
                       });
  if (last_is_alive && !last_has_failed && covered &&
      read_json(tasks.back().submission / "submission.json").at("request") == request_of(stage, dag)) {
    inform("this is already submitted, as jobs {}; see dart-run status",
           fmt::join(std::views::transform(under_way, &JobId::number), ", "));
    return;
  }

  refuse_known_errors(plan);
  const std::vector<SlurmJob> jobs = slurm_jobs(dag, plan, stage.study(), site);
  if (jobs.empty()) {
    inform("everything is current, so nothing is submitted");
    return;
  }
  submit(stage, request_of(stage, dag), jobs, under_way);
}

void submit_forecast(Stage& stage, const std::string& target, const std::string& run,
                     const std::string& site_file) {
  SlurmJob job{.stage = "run", .resources = load_site(site_file).at(target)};
  job.tasks[-1] = target;
  job.flags = {target};
  if (!run.empty()) job.flags.push_back("--run=" + run);
  for (const std::string& name : stage.models()) job.flags.push_back("--model=" + name);
  if (stage.arguments().force) job.flags.emplace_back("--force");
  settle_device(job, stage.study());
  grids_for_forecast(stage, stage.models());
  const std::string request = sha256(json_text({part_settings(stage.study()).open, job.flags}));
  for (const SlurmTask& task : slurm_tasks(stage.layout())) {
    if (!task.in_queue || read_json(task.submission / "submission.json").at("request") != request) continue;
    inform("this is already submitted, as job {}", task.job);
    return;
  }
  submit(stage, request, {job}, {});
}

}  // namespace dart
