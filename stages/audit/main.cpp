#include "common/core/text.h"
#include "common/stage/stage.h"
#include "stages/audit/commands.h"

namespace dart {
namespace {

struct AuditOptions {
  std::vector<std::string> words;
  std::string workdir;
  ReplayChoice replay;
  bool json = false;
};

/// As the records give them, in the format of sha256sum.
Findings checksums(const Archive& archive) {
  Findings found{"", Json::object(), archive.damaged().empty()};
  for (const auto& [label, problem] : archive.damaged()) warn("{} is left out: {}", label, problem);
  for (const Record& record : archive.records()) {
    for (const RecordedFile& output : record.outputs) {
      if (output.pruned) continue;
      found.text += output.sha256 + "  " + output.label + "\n";
      found.json[output.label] = output.sha256;
    }
  }
  return found;
}

Findings run_command(Stage& stage, const AuditOptions& options) {
  const std::map<std::string, std::vector<std::string>> operands{
      {"check", {}}, {"checksums", {}}, {"diff", {"A", "B"}}, {"replay", {}}, {"show", {"FILE"}}};
  const std::vector<std::string> words =
      options.words.empty() ? std::vector<std::string>{"check"} : options.words;
  const std::string& command = words[0];
  if (!operands.contains(command) && fs::is_directory(command))
    throw InputError("write dart-audit --workdir {}", command);
  if (!operands.contains(command))
    throw InputError("'{}' is not check, show, replay, diff or checksums", excerpt(command));
  if (words.size() != operands.at(command).size() + 1)
    throw InputError("write dart-audit {} {}", command, fmt::join(operands.at(command), " "));

  const int threads = stage.threads();
  if (command == "diff")
    return diff(Archive(resolved(words[1]), threads), Archive(resolved(words[2]), threads), threads);
  const bool is_named = !options.workdir.empty();
  const fs::path root = is_named ? resolved(options.workdir) : stage.study().workdir;
  const fs::path config = stage.arguments().config.empty() ? "pipeline.yaml" : stage.arguments().config;
  const Archive archive(root, threads,
                        is_named ? SourcePlaces::around(root) : SourcePlaces(stage.study(), config));
  if (command == "show") return show(archive, words[1]);
  if (command == "replay") return replay(archive, options.replay, threads, stage.arguments().dry_run);
  return command == "check" ? check(archive, threads) : checksums(archive);
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  dart::AuditOptions options;
  return dart::run_stage(
      {.name = "audit",
       .summary = "Checks a work folder against its records, and never writes in it.",
       .example = "dart-audit replay --sample 20",
       .sections = {"workdir"},
       .options = {{"command", &options.words,
                    "check (the default), show FILE, replay, diff A B, or checksums"},
                   {"--workdir", &options.workdir, "Audit this folder, with no need of its pipeline.yaml"},
                   {"--sample", &options.replay.sample, "Replay only this many jobs, spread over the stages"},
                   {"--seed", &options.replay.seed, "Decides the sample"},
                   {"--stage", &options.replay.stage, "Replay only this stage"},
                   {"--json", &options.json, "Print the results as JSON"}}},
      argc, argv, [&](dart::Stage& stage) {
        const dart::Findings found = dart::run_command(stage, options);
        fmt::print("{}", options.json ? dart::json_text(found.json) : found.text);
        if (!found.sound) stage.fail(dart::kExitFailure);
      });
}
