#include "common/stage/command_line.h"

#include <CLI/CLI.hpp>

#include "common/core/parallel.h"
#include "common/core/text.h"
#include "common/settings/study.h"

namespace dart {
namespace {

Shard parse_shard(const std::string& text) {
  const auto parts = split(text, "/");
  Shard shard{-1, 0};
  if (parts.size() != 2 || !CLI::detail::lexical_cast(std::string(parts[0]), shard.index) ||
      !CLI::detail::lexical_cast(std::string(parts[1]), shard.count) || shard.index < 0 ||
      shard.index >= shard.count) {
    throw InputError("--shard {}: write I/N with I from 0 to N-1, like 0/4", excerpt(text));
  }
  return shard;
}

std::string help_footer(const Program& program) {
  Study study;
  ModelSettings model;
  std::vector<std::string> keys;
  for (const Setting& setting : declare(study, {})) {
    if (std::ranges::count(program.sections, split(setting.key, ".")[0]) == 0) continue;
    if (setting.key == "models") {
      for (const Setting& part : declare(model)) keys.push_back("models.NAME." + part.key);
    } else {
      keys.push_back(setting.key);
    }
  }
  std::string footer = "Example:\n  " + program.example;
  if (!keys.empty())
    footer += fmt::format("\n\nSettings (see docs/settings.md):\n  {}", fmt::join(keys, ", "));
  return footer;
}

void add_option(CLI::App& app, const Option& option) {
  std::visit(
      [&]<class T>(T* value) {
        if constexpr (std::is_same_v<T, bool>) {
          app.add_flag(option.name, *value, option.help);
        } else if constexpr (std::is_arithmetic_v<T>) {
          app.add_option(option.name, *value, option.help)->capture_default_str();
        } else {
          app.add_option(option.name, *value, option.help);
        }
      },
      option.value);
}

}  // namespace

std::optional<Arguments> parse_command_line(const Program& program, int argc, const char* const* argv) {
  Arguments arguments;
  arguments.threads = available_cpus();
  std::string config = environment("DART_CONFIG");
  std::vector<std::string> only;
  std::string shard = "0/1";

  CLI::App app(program.summary, "dart-" + program.name);
  app.footer([&] { return help_footer(program); });
  app.set_version_flag("--version", fmt::format("dart-{} {}", program.name, DART_VERSION));
  const auto repeatable = [&](const char* name, std::vector<std::string>& values, const char* type,
                              const char* help) {
    app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  };
  app.add_option("--config", config, "The study's settings (default: pipeline.yaml)")->type_name("FILE");
  repeatable("--set", arguments.overrides, "KEY=VALUE", "Override one setting");
  app.add_option("--threads", arguments.threads, "Threads to use (default: the CPUs it may use)")
      ->check(CLI::Range(1, 4096).description(""));
  app.add_flag("--dry-run", arguments.dry_run, "Say what would be done and why, and write nothing");
  app.add_flag("--force", arguments.force, "Redo work that is current");
  app.add_flag("--quiet", arguments.quiet, "Print only warnings and errors");
  if (program.per_item) {
    repeatable("--only", only, "TIME", "Work on this time only");
    app.add_option("--shard", shard, "Work on part I of N, counting from 0")->type_name("I/N");
  }
  if (program.per_model) repeatable("--model", arguments.models, "NAME", "Work on this model only");
  for (const Option& option : program.options) add_option(app, option);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    std::string_view words = error.what();
    if (words.starts_with(app.get_name() + ": ")) words.remove_prefix(app.get_name().size() + 2);
    throw InputError("{}; see dart-{} --help", words, program.name);
  }

  arguments.config = config;
  if (const std::string inherited = environment("DART_SET"); !inherited.empty()) {
    const auto lines = split(inherited, "\n");
    arguments.overrides.insert(arguments.overrides.begin(), lines.begin(), lines.end());
  }
  for (const std::string& time : only) arguments.only.push_back(parse_time(time));
  arguments.shard = parse_shard(shard);
  return arguments;
}

}  // namespace dart
