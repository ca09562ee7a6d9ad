#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/core/file.h"
#include "common/core/time.h"

namespace dart {

/// An option of one program, bound to a variable. A name without dashes is positional.
struct Option {
  std::string name;
  std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*> value;
  std::string help;
};

/// All that a program declares about itself. Its help and its reference page come from this.
struct Program {
  std::string name;  ///< without "dart-"
  std::string summary;
  std::string example;
  std::vector<std::string> sections;  ///< of pipeline.yaml, listed in the help
  int algorithm_version = 1;          ///< raise it when the same inputs would give other outputs
  bool per_item = false;              ///< takes --only and --shard
  bool per_model = false;             ///< takes --model
  bool takes_turns =
      false;  ///< fills the cores or the GPU for long, so a local run starts one such at a time
  std::vector<Option> options;
};

struct Shard {
  int index = 0;
  int count = 1;
};

/// The options that all programs share.
struct Arguments {
  fs::path config;  ///< empty unless one was named
  std::vector<std::string> overrides;
  int threads = 1;
  bool dry_run = false;
  bool force = false;
  bool quiet = false;
  std::vector<Time> only;
  Shard shard;
  std::vector<std::string> models;
};

/// Nothing once it has printed the help or the version. DART_CONFIG and DART_SET (one assignment a line)
/// stand in for --config and --set, so that paths pass through make untouched.
std::optional<Arguments> parse_command_line(const Program& program, int argc, const char* const* argv);

}  // namespace dart
