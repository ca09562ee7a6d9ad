#include "stages/run/sbatch_options.h"

#include <algorithm>
#include <cctype>

#include "common/core/text.h"
#include "stages/run/secrets.h"

namespace dart {
namespace {

/// Those that have a variable, or that dart-run sets.
const std::map<char, std::string> kShortOptions{
    {'A', "account"},      {'a', "array"},      {'C', "constraint"}, {'D', "chdir"},     {'e', "error"},
    {'G', "gpus"},         {'i', "input"},      {'J', "job-name"},   {'k', "no-kill"},   {'M', "clusters"},
    {'m', "distribution"}, {'O', "overcommit"}, {'o', "output"},     {'p', "partition"}, {'Q', "quiet"},
    {'q', "qos"},          {'S', "core-spec"},  {'t', "time"},       {'W', "wait"}};

/// Any other option's variable is SBATCH_ and its name in capitals.
std::vector<std::string> variables_of(std::string option) {
  if (option == "time") return {"SBATCH_TIMELIMIT"};
  if (option == "array") return {"SBATCH_ARRAY_INX"};
  if (option == "clusters") return {"SBATCH_CLUSTERS", "SLURM_CLUSTERS"};
  if (option == "hint") return {"SBATCH_HINT", "SLURM_HINT"};
  if (option == "switches") return {"SBATCH_REQ_SWITCH", "SBATCH_WAIT4SWITCH"};
  if (option.ends_with("requeue")) return {"SBATCH_REQUEUE", "SBATCH_NO_REQUEUE"};
  if (option == "mem" || option.starts_with("mem-per-"))
    return {"SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"};
  if (option == "gres" || option.starts_with("gpus"))
    return {"SBATCH_GRES", "SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_SOCKET",
            "SBATCH_GPUS_PER_TASK"};
  if (option == "cpus-per-task") return {"SBATCH_CPUS_PER_GPU"};
  for (char& letter : option) {
    const auto code = static_cast<unsigned char>(letter);
    letter = std::isalnum(code) != 0 ? static_cast<char>(std::toupper(code)) : '_';
  }
  return {"SBATCH_" + option};
}

}  // namespace

SbatchOptions parse_sbatch_options(const std::vector<std::string>& lines) {
  SbatchOptions options;
  for (const std::string& line : lines) {
    std::string name;
    for (std::string_view word : split(line, " \t")) {
      if (word.starts_with('#')) break;
      if (word.starts_with("--")) {
        const size_t equals = std::min(word.find('='), word.size());
        name = word.substr(2, equals - 2);
        if (name == "cluster") name = "clusters";
        word.remove_prefix(std::min(equals + 1, word.size()));
      } else if (word.size() > 1 && word.front() == '-') {
        name = kShortOptions.contains(word[1]) ? kShortOptions.at(word[1]) : "";
        word.remove_prefix(2);
      }
      if (!name.empty() && options[name].empty()) options[name] = word;
    }
  }
  return options;
}

void check_site_options(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    if ((line.contains("--export") || line.contains("://")) && holds_secret(line))
      throw InputError(
          "options: one holds a password or a key; export it in a line of `setup`, which stays private");
    if (!line.starts_with('-') || line.contains('\n'))
      throw InputError("options: '{}' is not one option of sbatch", excerpt(line));
  }
  const SbatchOptions options = parse_sbatch_options(lines);
  for (const char* name : {"array", "chdir", "job-name", "output", "quiet", "wait"}) {
    if (options.contains(name))
      throw InputError("options: with --{}, dart-run could not follow its jobs; leave it out", name);
  }
}

std::set<std::string> overriding_variables(const SbatchOptions& options) {
  std::set<std::string> variables;
  for (const auto& [name, value] : options) variables.insert_range(variables_of(name));
  return variables;
}

}  // namespace dart
