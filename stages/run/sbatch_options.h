#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

// How sbatch reads its options, and the variables that beat them.
namespace dart {

/// By long name, without the dashes.
using SbatchOptions = std::map<std::string, std::string>;

/// From lines such as `--qos=long`, `--qos long` or `-q long`, each of which may hold several.
SbatchOptions parse_sbatch_options(const std::vector<std::string>& lines);

/// Refuses options of a site profile that would hide a job from dart-run, or put a password in its script.
void check_site_options(const std::vector<std::string>& lines);

/// The variables of the environment that would win over these options in a script.
std::set<std::string> overriding_variables(const SbatchOptions& options);

}  // namespace dart
