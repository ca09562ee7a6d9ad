#include "common/dataset/study_folder.h"

namespace dart {

fs::path claim_study_folder(Stage& stage, const std::string& out) {
  fs::path root = resolved(out);
  const fs::path records = Layout{root}.records() / stage.program().name;
  if (fs::exists(root) && !fs::is_empty(root) && !fs::exists(records))
    throw InputError("--out {}: it holds other files, which could be overwritten; name a new or empty folder",
                     root);
  stage.write_in(root);
  if (!stage.arguments().dry_run) fs::create_directories(records);
  return root;
}

void write_study_folder(Stage& stage, const std::string& what, std::vector<Job> jobs,
                        const std::string& configuration) {
  const fs::path file = stage.workspace().root() / "pipeline.yaml";
  const Job study{.name = "study", .settings = {{"text", configuration}}, .make = [&](Outputs& out) {
                    out.write(file, configuration);
                  }};
  jobs.push_back(study);
  stage.retire_others(jobs);
  jobs.pop_back();
  stage.run(what, std::move(jobs));
  if (stage.status() != 0) return;

  // People edit this file, so one that has changed is never replaced.
  const Json before = stage.ledger().record(study.name);
  if (before.is_null() || !fs::exists(file) || stage.ledger().damaged_output(before).empty()) {
    stage.run("pipeline.yaml", study);
  } else if (before["settings"] != study.settings) {
    warn("{} has been edited, and is kept; delete it and run this again for one that fits the new data",
         file);
  }
  inform("next: dart-run --config {}", file.string());
}

}  // namespace dart
