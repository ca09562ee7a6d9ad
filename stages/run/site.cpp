#include "stages/run/site.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/core/process.h"
#include "common/core/text.h"
#include "common/settings/yaml_tree.h"
#include "common/stage/layout.h"
#include "stages/run/sbatch_options.h"

namespace dart {
namespace {

fs::path find_profile(const std::string& named) {
  const std::string given = named.empty() ? environment("DART_SITE") : named;
  if (!given.empty() && !fs::exists(given)) throw InputError("the site profile {} does not exist", given);
  const fs::path usual = fs::path(environment("HOME")) / ".config/dart/site.yaml";
  if (given.empty()) return fs::exists(usual) ? usual : fs::path();
  return resolved(given);
}

/// From M, M:S, H:M:S, or D-H with or without the rest. Infinite for any other text.
double seconds_of(std::string_view time) {
  constexpr std::array kUnitsS{86400, 3600, 60, 1};
  const auto parts = split(time, "-:");
  size_t unit = time.contains('-') ? 0 : parts.size() == 3 ? 1 : 2;
  double seconds = 0;
  for (const std::string_view part : parts) {
    const auto count = parse_number(part);
    if (!count || unit == kUnitsS.size()) return HUGE_VAL;
    seconds += *count * kUnitsS[unit++];
  }
  return seconds > 0 ? seconds : HUGE_VAL;
}

std::map<std::string, Resources> read_profile(Json tree, const fs::path& base) {
  const Json stages = tree.value("stages", Json());
  tree.erase("stages");
  Resources shared;
  assign_settings(declare(shared, base), tree);
  if (shared.bin.empty()) shared.bin = bin_folder();

  std::map<std::string, Resources> site;
  std::vector<std::string> names = stages_with(&StageFolder::in_study);
  names.insert(names.end(), {"forecast", "hindcast"});
  for (const std::string& name : names) site[name] = shared;
  // A forecast that waits for hours would hold back those of the newer runs.
  for (const char* name : {"forecast", "hindcast"}) site[name].requeues = std::min(shared.requeues, 4);
  if (!stages.is_null() && !stages.is_object())
    throw InputError("stages: give each stage its settings, like 'train: {{gpus: 1}}'");
  for (const auto& [name, own] : stages.items()) {
    if (!site.contains(name))
      throw InputError("stages: there is no stage '{}'; did you mean '{}'?", excerpt(name),
                       nearest_name(name, names));
    assign_settings(declare(site[name], base), own, "stages." + name + ".");
  }
  for (auto& [name, resources] : site) {
    check_site_options(resources.options);
    // A warning that came with the start would queue the job again before it had done anything.
    if (resources.warning_s == 0)
      resources.warning_s = static_cast<int>(std::clamp(seconds_of(resources.time) / 4, 15.0, 120.0));
  }
  return site;
}

}  // namespace

Settings declare(Resources& resources, const fs::path& base) {
  return {
      text_setting("partition", resources.partition, "Slurm's partition."),
      text_setting("account", resources.account, "The account to charge."),
      text_setting("time", resources.time, "The time limit of one task, like `02:00:00`."),
      text_setting("memory", resources.memory, "The memory of one task, like `8G`."),
      integer_setting("cpus", resources.cpus, 0, 4096,
                      "The CPUs of one task, and so its threads. 0 leaves it to Slurm."),
      integer_setting(
          "gpus", resources.gpus, 0, 1,
          "GPUs, for `train`, `tune` and `predict` only. One turns `device: auto` into `cuda`; with "
          "`device: cpu` none is asked for."),
      integer_setting("shards", resources.shards, 1, 1000,
                      "Tasks that share the items of `era5`, `himawari`, `observe` or `regrid`."),
      integer_setting("warning_s", resources.warning_s, 0, 65535,
                      "Seconds before the time limit at which training or a download stops and is queued "
                      "again. 0 takes 120, or a quarter of a `time` under eight minutes."),
      integer_setting(
          "requeues", resources.requeues, 0, 100,
          "How often a download is queued again, after an outage or near its time limit. A forecast or "
          "hindcast takes at most 4, unless its own section says more."),
      lines_setting("options", resources.options,
                    "Further options of `sbatch`, like `--constraint=internet`."),
      lines_setting("setup", resources.setup, "Shell lines that run first, like `module load cuda`."),
      path_setting("bin", resources.bin, base,
                   "The folder of the executables. By default that of `dart-run`."),
  };
}

std::map<std::string, Resources> load_site(const std::string& named) {
  const fs::path file = find_profile(named);
  const Json tree = file.empty() ? Json::object() : read_yaml(file, true);
  try {
    return read_profile(tree, file.parent_path());
  } catch (const InputError& error) {
    throw InputError("{}: {}", file, error.what());
  }
}

}  // namespace dart
