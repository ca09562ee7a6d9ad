#include "stages/run/preflight.h"

#include "common/core/process.h"
#include "common/settings/cds_account.h"
#include "common/settings/prerequisites.h"

namespace dart {
namespace {

bool is_fitting(const MakeTarget& target) {
  return target.stage() == "train" || target.stage() == "baseline";
}

void check_target(Stage& stage, const MakeTarget& target) {
  const Study& study = stage.study();
  if (target.name == "catalog") find_catalog_files(study.catalog);
  if (target.name == "observe") find_files(study.observations.path, "observations.path");
  // Replies that are already kept need no key.
  if (target.name == "era5" && !study.era5.uses("files") && !fs::exists(study.workdir / "downloads/cds") &&
      !stage.arguments().dry_run) {
    find_cds_account(study.era5);
  }
  if (!is_fitting(target)) return;
  const ModelSettings& model = study.models.at(target.model());
  if (model.borrow.empty()) find_inputs(target.model(), model.inputs, study.era5.variables);
}

bool has_learnt_its_inputs(Stage& stage, const std::string& name) {
  const fs::path card = stage.layout().model(name);
  const Json stored = fs::exists(card) ? Json::parse(read_file(card), nullptr, false) : Json();
  return stored.contains("inputs") && stored["inputs"] == Json(stage.study().models.at(name).inputs);
}

/// A study need never forecast, so this only warns. dart-nwp has the readers, which a build may lack.
void warn_before_training(Stage& stage, const std::vector<MakeTarget>& targets) {
  std::vector<std::string> words{bin_folder() / "dart-nwp", "--check"};
  const size_t bare = words.size();
  for (const MakeTarget& target : targets) {
    if (is_fitting(target) && !has_learnt_its_inputs(stage, target.model()))
      words.push_back("--model=" + target.model());
  }
  if (words.size() == bare || !fs::exists(words.front())) return;
  const Arguments& arguments = stage.arguments();
  const Mailbox said;
  const int status =
      Child({words,
             {{"DART_CONFIG", fs::absolute(arguments.config.empty() ? "pipeline.yaml" : arguments.config)},
              {"DART_SET", fmt::format("{}", fmt::join(arguments.overrides, "\n"))}},
             &said})
          .wait();
  if (status == 0) {
    fmt::print(stderr, "{}", said.read());
  } else {
    warn("the inputs could not be looked for in the forecast source; dart-nwp --check says why");
  }
}

}  // namespace

void check_prerequisites(Stage& stage, const std::vector<MakeTarget>& targets) {
  std::vector<std::string> faults;
  for (const MakeTarget& target : targets) {
    try {
      check_target(stage, target);
    } catch (const InputError& error) {
      faults.emplace_back(error.what());
    }
  }
  if (faults.size() == 1) throw InputError("{}", faults.front());
  if (!faults.empty())
    throw InputError("{} things are needed first:\n- {}", faults.size(), fmt::join(faults, "\n- "));
  warn_before_training(stage, targets);
}

}  // namespace dart
