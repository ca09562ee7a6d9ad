#include "stages/run/sbatch_scripts.h"

#include <ranges>

#include "common/core/text.h"
#include "stages/run/sbatch_options.h"
#include "stages/run/secrets.h"

namespace dart {
namespace {

/// One word for bash, and for sbatch, to which a backslash is an escape even between quotes.
std::string quoted_word(const std::string& word) {
  if (word.find_first_of("\n\r") != std::string::npos)
    throw InputError("Slurm cannot take a line break, as in '{}'", word);
  if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%") ==
      std::string::npos)
    return word;
  std::string text = "'";
  for (const char letter : word)
    text += letter == '\'' || letter == '\\' ? fmt::format("'\\{}'", letter) : std::string(1, letter);
  return text + "'";
}

/// The shards of a download share its limit on parallel requests.
void add_shards(SlurmJob& job, const Study& study) {
  if (!find_stage(job.stage)->per_item || job.per_model()) return;
  const bool chosen_by_hand = std::ranges::any_of(job.flags, [](const std::string& flag) {
    return flag.starts_with("--shard") || flag.starts_with("--only");
  });
  const int shards = job.resources.shards;
  // One process knows when its own requests fill the CDS's queue, and waits; several would give up.
  if (shards == 1 || chosen_by_hand || (job.stage == "era5" && study.era5.uses("cds"))) return;
  job.tasks.clear();
  for (int shard = 0; shard < shards; ++shard) job.tasks[shard] = job.stage;
  if (job.stage != "himawari" || !study.himawari.uses("noaa")) return;
  const int limit = study.himawari.parallel_requests;
  job.most_at_once = std::min(shards, limit);
  job.flags.push_back(fmt::format("--set={}.parallel_requests={}", job.stage, limit / job.most_at_once));
}

/// The options of a job's script, but for its folder and its log.
std::vector<std::string> directives(const SlurmJob& job) {
  const Resources& wanted = job.resources;
  std::vector<std::string> lines;
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) lines.push_back(fmt::format("{}={}", option, quoted_word(value)));
  };
  add("--job-name", "dart-" + job.stage);
  add("--open-mode", "append");
  add("--kill-on-invalid-dep", "yes");
  const auto indices = std::views::keys(job.tasks);
  const std::string limit = job.most_at_once > 0 ? fmt::format("%{}", job.most_at_once) : "";
  if (job.is_array())
    add("--array",
        (job.per_model() ? fmt::format("{}", fmt::join(indices, ",")) : fmt::format("0-{}", indices.back())) +
            limit);
  add("--partition", wanted.partition);
  add("--account", wanted.account);
  add("--time", wanted.time);
  add("--mem", wanted.memory);
  if (wanted.cpus > 0) add("--cpus-per-task", std::to_string(wanted.cpus));
  if (wanted.gpus > 0) add("--gres", fmt::format("gpu:{}", wanted.gpus));
  const bool resumes = job.stage == "train" || (job.downloads() && wanted.requeues > 0);
  if (resumes && job.stage != "run") add("--signal", fmt::format("B:USR1@{}", wanted.warning_s));
  if (resumes) lines.emplace_back("--requeue");
  lines.append_range(wanted.options);
  return lines;
}

/// Slurm takes a % or a backslash anywhere in a log's path for a pattern, so there the shell writes the log.
std::string log_lines(const SlurmJob& job, const fs::path& folder) {
  if (folder.native().find_first_of("%\\") == std::string::npos)
    return fmt::format("#SBATCH --output={}{}.log\n", job.stage, job.is_array() ? "-%a" : "");
  return fmt::format("#SBATCH --output=/dev/null\nexec >> {}{}.log 2>&1\n", quoted_word(folder / job.stage),
                     job.is_array() ? "-$SLURM_ARRAY_TASK_ID" : "");
}

/// The lines that come before the command. One with a password is never in the script.
std::string preparation(const SlurmJob& job, const std::vector<std::string>& secrets) {
  const auto privately = [](const std::string& lines) {
    return fmt::format("set +x\n. {}\n", quoted_word(private_file(lines)));
  };
  std::string text;
  for (const std::string& line : job.resources.setup)
    text += (holds_secret(line) ? "set +x\n" : "") + line + "\n";
  if (std::ranges::any_of(job.resources.setup, holds_secret)) text = privately(text);
  text += "unset DART_SET  # pipeline.yaml holds every setting as it was at submission\n";
  if (secrets.empty() || !job.downloads()) return text;
  return text + privately(fmt::format("export DART_SET={}\n",
                                      fmt::join(std::views::transform(secrets, quoted_word), "$'\\n'")));
}

// Slurm warns only this shell, and a signal ends its wait at once.
constexpr std::string_view kRunAndRequeue = R"sh("${{command[@]}}" &
stage=$!
warned=
trap 'warned=yes; kill -USR1 $stage || true' USR1
while kill -0 $stage 2>/dev/null; do wait $stage || true; done
wait $stage || {{
  status=$?
  task={}
  unset SLURM_CLUSTERS
{}  exit $status
}}
)sh";

constexpr std::string_view kRequeueTraining =
    R"sh(  if [ -n "$warned" ]; then scontrol requeue "$task" || true; fi
)sh";

// Slurm itself holds a job back for two minutes. Fifteen of these waits last as long as ECMWF's client tries.
constexpr std::string_view kRequeueDownload = R"sh(  restarts=${{SLURM_RESTART_COUNT:-0}}
  if [[ ( $status = {} || -n $warned ) && $restarts -lt {} ]]; then
    echo "This task is queued again."
    trap '' TERM
    if scontrol requeue "$task" && [[ -z $warned && $restarts -gt 1 ]]; then
      scontrol update "JobId=$task" "StartTime=now+$((restarts * restarts))minutes" || true
    fi
  fi
)sh";

/// Runs the command, and queues the job again where it can go on later.
std::string execution(const SlurmJob& job) {
  if (job.stage != "train" && !job.downloads()) return "\"${command[@]}\"\n";
  return fmt::format(kRunAndRequeue,
                     job.is_array() ? "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" : "$SLURM_JOB_ID",
                     job.downloads() ? fmt::format(kRequeueDownload, kExitTryLater, job.resources.requeues)
                                     : std::string(kRequeueTraining));
}

constexpr std::string_view kSubmitOne = R"sh(#!/bin/sh
# Submits the scripts beside this one, each after those that it needs.
set -e
cd "$(dirname "$0")"

# Slurm lets variables win over a script. Those that a script leaves open, such as SBATCH_QOS, still apply.
unset SBATCH_ARRAY_INX SBATCH_OUTPUT SBATCH_ERROR SBATCH_WAIT SLURM_CPUS_PER_TASK SLURM_RESTART_COUNT

cancel_all() {
  [ -e jobs.txt ] || return 0
  unset SLURM_CLUSTERS $(env | sed -n 's/^\(SCANCEL_[A-Z_]*\)=.*/\1/p')
  while read -r _ number place; do scancel ${place:+"--clusters=$place"} "$number" || true; done < jobs.txt
}

# submit STAGE [OPTION] prints the job's id. If Slurm refuses one job, those before it are cancelled.
submit() {
  stage=$1
  shift
  answer=$(sbatch --parsable ${cluster:+"--clusters=$cluster"} "$@" "$stage.sbatch") || refused=yes
  # The id is NUMBER or NUMBER;CLUSTER, and some sites print other lines around it.
  id=$(printf '%s\n' "$answer" | sed -nE 's/^Submitted batch job //; s/ on cluster /;/
    s/^[[:space:]]*([0-9]+(;[[:alnum:]_.-]+)?)[[:space:]]*$/\1/p' | tail -n 1)
  if [ -n "$refused" ] || [ -z "$id" ]; then
    printf '%s\nsbatch gave no job id for %s\n' "$answer" "$stage.sbatch" >&2
    cancel_all >&2
    exit 1
  fi
  echo "$stage $id" | tr ';' ' ' >> jobs.txt
  echo "${id%%;*}"
}

refused=
)sh";

/// The clusters that the site profile offers a job, with commas between. Empty if it names none.
std::string clusters_of(const SlurmJob& job) {
  return parse_sbatch_options(job.resources.options)["clusters"];
}

std::string dependency_of(const SlurmJob& job, const std::vector<SlurmJob>& jobs,
                          const std::set<JobId>& earlier) {
  if (job.after.empty()) {
    if (earlier.empty()) return "";
    return fmt::format(" --dependency=afterany:{}",
                       fmt::join(std::views::transform(earlier, &JobId::number), ":"));
  }
  // aftercorr needs two arrays with the same indices.
  const SlurmJob& before = *std::ranges::find(jobs, job.after.front(), &SlurmJob::stage);
  const bool task_by_task = job.per_model() && before.per_model() && job.after.size() == 1 &&
                            std::ranges::equal(std::views::keys(job.tasks), std::views::keys(before.tasks));
  return fmt::format(R"( --dependency="{}:${}")", task_by_task ? "aftercorr" : "afterok",
                     fmt::join(job.after, ":$"));
}

}  // namespace

void settle_device(SlurmJob& job, const Study& study) {
  job.may_use_gpu = study.device != "cpu";
  if (!job.may_use_gpu) job.resources.gpus = 0;
  // A site may give a GPU to training alone.
  if (job.resources.gpus == 0 && study.device == "cuda" && job.stage != "train")
    job.flags.emplace_back("--set=device=auto");
  if (job.resources.gpus > 0 && study.device == "auto") job.flags.emplace_back("--set=device=cuda");
}

std::vector<SlurmJob> slurm_jobs(const Dag& dag, const std::vector<MakeTarget>& plan, const Study& study,
                                 const std::map<std::string, Resources>& site) {
  std::vector<SlurmJob> jobs;
  for (const StageFolder& stage : kStages) {
    if (!stage.in_study) continue;
    SlurmJob job{.stage = std::string(stage.stage), .resources = site.at(std::string(stage.stage))};
    for (const MakeTarget& target : plan) {
      if (target.stage() != job.stage || target.why.empty()) continue;
      // A model has the same index in every array, so that each task can follow its own model's.
      job.tasks[stage.per_model
                    ? static_cast<int>(std::distance(study.models.begin(), study.models.find(target.model())))
                    : -1] = target.name;
      job.flags = dag.flags_of(target);
      for (const SlurmJob& before : jobs) {
        const bool follows = std::ranges::any_of(before.tasks, [&](const auto& task) {
          return std::ranges::count(target.after, task.second) > 0;
        });
        if (follows && std::ranges::count(job.after, before.stage) == 0) job.after.push_back(before.stage);
      }
    }
    if (job.tasks.empty()) continue;
    if (stage.uses_device) {
      settle_device(job, study);
    } else {
      job.resources.gpus = 0;
    }
    add_shards(job, study);
    jobs.push_back(std::move(job));
  }
  return jobs;
}

std::string log_name(const std::string& stage, int task) {
  return task < 0 ? stage + ".log" : fmt::format("{}-{}.log", stage, task);
}

std::string sbatch_script(const SlurmJob& job, const fs::path& folder,
                          const std::vector<std::string>& secrets) {
  // `module` is a function of login shells.
  std::string text = fmt::format("#!/bin/bash{}\n#SBATCH --chdir={}\n#SBATCH {}\n{}\nset -e\n{}",
                                 job.resources.setup.empty() ? "" : " -l", quoted_word(folder),
                                 fmt::join(directives(job), "\n#SBATCH "), log_lines(job, folder),
                                 preparation(job, secrets));

  std::vector<std::string> words{quoted_word(job.resources.bin / ("dart-" + job.stage)), "--config",
                                 quoted_word(folder / "pipeline.yaml"),
                                 R"(--threads "${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}")"};
  if (job.per_model()) {
    text += "models=(";
    for (const auto& [index, target] : job.tasks)
      text += fmt::format(" [{}]={}", index, quoted_word(target.substr(job.stage.size() + 1)));
    text += " )\n";
    words.emplace_back(R"(--model "${models[$SLURM_ARRAY_TASK_ID]}")");
  } else if (job.is_array()) {
    words.push_back(fmt::format(R"(--shard "$SLURM_ARRAY_TASK_ID/{}")", job.tasks.size()));
  }
  for (const std::string& flag : job.flags) {
    // A download that is queued again may still have files to replace.
    if (flag != "--force" || job.downloads()) words.push_back(quoted_word(flag));
  }
  text += fmt::format("command=({})\n", fmt::join(words, " "));
  if (std::ranges::count(job.flags, "--force") > 0 && !job.downloads())
    text += "if [ -z \"$SLURM_RESTART_COUNT\" ]; then command+=(--force); fi\n";
  return text + execution(job) +
         fmt::format("echo '{}'\n", kTaskFinished.substr(0, kTaskFinished.size() - 1));
}

std::string submit_script(const std::vector<SlurmJob>& jobs, const std::set<JobId>& earlier) {
  // A job can wait only for those of its own cluster, so where there is a choice the first job makes it for
  // all.
  const std::string offered = clusters_of(jobs.front());
  const bool together =
      std::ranges::all_of(jobs, [&](const SlurmJob& job) { return clusters_of(job) == offered; });
  const std::string taken = earlier.empty() ? "" : earlier.rbegin()->cluster;
  const bool follows = together && std::ranges::contains(split(offered, ","), taken);
  std::string text = fmt::format("{}cluster={}\n", kSubmitOne, quoted_word(follows ? taken : ""));
  for (const SlurmJob& job : jobs) {
    SbatchOptions options = parse_sbatch_options(directives(job));
    if (!job.may_use_gpu) options.try_emplace("gres");
    text += fmt::format("{0}=$(unset {2}\n  submit {0}{1})\n", job.stage, dependency_of(job, jobs, earlier),
                        fmt::join(overriding_variables(options), " "));
    if (together && &job == &jobs.front()) text += "cluster=$(tail -n 1 jobs.txt | cut -d ' ' -f 3)\n";
  }
  return text + "cat jobs.txt\n";
}

}  // namespace dart
