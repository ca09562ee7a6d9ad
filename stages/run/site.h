#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/settings/setting.h"

namespace dart {

/// What a cluster gives one stage. Empty and 0 leave the choice to Slurm.
struct Resources {
  std::string partition;
  std::string account;
  std::string time;
  std::string memory;
  int cpus = 0;
  int gpus = 0;
  int shards = 4;
  int warning_s = 0;
  int requeues = 15;
  std::vector<std::string> options;
  std::vector<std::string> setup;
  fs::path bin;
};

Settings declare(Resources& resources, const fs::path& base);

/// For every stage, from the site profile: `named`, or else DART_SITE, or else ~/.config/dart/site.yaml if it
/// exists.
std::map<std::string, Resources> load_site(const std::string& named);

}  // namespace dart
