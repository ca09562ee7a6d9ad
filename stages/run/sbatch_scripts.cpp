#include "stages/run/sbatch_scripts.h"

#include <ranges>

namespace dart {
namespace {

/// One word for bash, and for sbatch, which reads its directives in the same way.
std::string quoted_word(const std::string& word) {
  if (word.find_first_of("\n\r") != std::string::npos)
    throw InputError("Slurm cannot take a line break, as in '{}'", word);
  if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%") ==
      std::string::npos)
    return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? std::string(R"('"'"')") : std::string(1, letter);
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

std::string directives(const SlurmJob& job, const fs::path& folder) {
  const Resources& wanted = job.resources;
  std::string text;
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) text += fmt::format("#SBATCH {}={}\n", option, quoted_word(value));
  };
  add("--job-name", "dart-" + job.stage);
  add("--chdir", folder);
  add("--output", job.stage + (job.is_array() ? "-%a.log" : ".log"));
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
  if (job.stage == "train")
    text += fmt::format("#SBATCH --signal=B:USR1@{}\n#SBATCH --requeue\n", wanted.warning_s);
  for (const std::string& option : wanted.options) {
    if (!option.starts_with('-') || option.contains('\n'))
      throw InputError("options: '{}' is not one option of sbatch", option);
    text += "#SBATCH " + option + "\n";
  }
  return text;
}

// Slurm warns only this shell, and a signal ends its wait at once.
constexpr std::string_view kRunAndRequeue = R"sh("${command[@]}" &
training=$!
warned=
trap 'warned=yes; kill -USR1 $training' USR1
while kill -0 $training 2>/dev/null; do wait $training || true; done
wait $training || {
  status=$?
  if [ -n "$warned" ]; then scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"; fi
  exit $status
}
)sh";

}  // namespace

void settle_device(SlurmJob& job, const Study& study) {
  if (study.device == "cpu") job.resources.gpus = 0;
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

std::string sbatch_script(const SlurmJob& job, const fs::path& folder) {
  // `module` is a function of login shells.
  std::string text = fmt::format("#!/bin/bash{}\n{}\nset -e\n", job.resources.setup.empty() ? "" : " -l",
                                 directives(job, folder));
  for (const std::string& line : job.resources.setup) text += line + "\n";
  text += "unset DART_SET  # pipeline.yaml holds every setting as it was at submission\n";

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
    if (flag != "--force") words.push_back(quoted_word(flag));
  }
  text += fmt::format("command=({})\n", fmt::join(words, " "));
  if (std::ranges::count(job.flags, "--force") > 0)
    text += "if [ -z \"$SLURM_RESTART_COUNT\" ]; then command+=(--force); fi\n";
  text += job.stage == "train" ? kRunAndRequeue : "\"${command[@]}\"\n";
  return text + fmt::format("echo '{}'\n", kTaskFinished.substr(0, kTaskFinished.size() - 1));
}

std::string submit_script(const std::vector<SlurmJob>& jobs, const std::vector<std::string>& earlier) {
  std::string text = R"sh(#!/bin/sh
# Submits the scripts beside this one, each after those that it needs.
set -e
cd "$(dirname "$0")"

# submit STAGE [OPTION] prints the job's id. If Slurm refuses one job, those before it are cancelled.
submit() {
  stage=$1
  shift
  id=$(sbatch --parsable "$@" "$stage.sbatch") || {
    if [ -e jobs.txt ]; then cut -d ' ' -f 2 jobs.txt | xargs scancel; fi
    exit 1
  }
  echo "$stage ${id%%;*}" >> jobs.txt
  echo "${id%%;*}"
}

)sh";
  for (const SlurmJob& job : jobs) {
    std::string dependency;
    if (!job.after.empty()) {
      // aftercorr needs two arrays with the same indices.
      const SlurmJob& before = *std::ranges::find(jobs, job.after.front(), &SlurmJob::stage);
      const bool task_by_task =
          job.per_model() && before.per_model() && job.after.size() == 1 &&
          std::ranges::equal(std::views::keys(job.tasks), std::views::keys(before.tasks));
      dependency = fmt::format(R"( --dependency="{}:${}")", task_by_task ? "aftercorr" : "afterok",
                               fmt::join(job.after, ":$"));
    } else if (!earlier.empty()) {
      dependency = fmt::format(" --dependency=afterany:{}", fmt::join(earlier, ":"));
    }
    text += fmt::format("{0}=$(submit {0}{1})\n", job.stage, dependency);
  }
  return text + "cat jobs.txt\n";
}

}  // namespace dart
