#include "stages/run/site.h"

#include "common/core/process.h"
#include "common/core/text.h"
#include "common/settings/yaml_tree.h"
#include "common/stage/layout.h"

namespace dart {
namespace {

fs::path find_profile(const std::string& named) {
  const std::string given = named.empty() ? environment("DART_SITE") : named;
  if (!given.empty() && !fs::exists(given)) throw InputError("the site profile {} does not exist", given);
  const fs::path usual = fs::path(environment("HOME")) / ".config/dart/site.yaml";
  if (given.empty()) return fs::exists(usual) ? usual : fs::path();
  return resolved(given);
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
  for (const auto& [name, own] : stages.items()) {
    if (!site.contains(name))
      throw InputError("stages: there is no stage '{}'; did you mean '{}'?", excerpt(name),
                       nearest_name(name, names));
    assign_settings(declare(site[name], base), own, "stages." + name + ".");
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
      integer_setting(
          "warning_s", resources.warning_s, 1, 65535,
          "Seconds before the time limit at which training saves a checkpoint and is queued again."),
      lines_setting("options", resources.options,
                    "Further options of `sbatch`, like `--constraint=internet`."),
      lines_setting("setup", resources.setup, "Shell lines that run first, like `module load cuda`."),
      path_setting("bin", resources.bin, base,
                   "The folder of the executables. By default that of `dart-run`."),
  };
}

std::map<std::string, Resources> load_site(const std::string& named) {
  const fs::path file = find_profile(named);
  const Json tree = file.empty() ? Json::object() : read_yaml(file);
  try {
    return read_profile(tree, file.parent_path());
  } catch (const InputError& error) {
    throw InputError("{}: {}", file, error.what());
  }
}

}  // namespace dart
