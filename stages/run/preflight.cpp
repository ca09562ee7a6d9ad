#include "stages/run/preflight.h"

#include "common/settings/cds_account.h"
#include "common/settings/prerequisites.h"

namespace dart {
namespace {

void check_target(Stage& stage, const MakeTarget& target) {
  const Study& study = stage.study();
  if (target.name == "catalog") find_catalog_files(study.catalog);
  if (target.name == "observe") find_files(study.observations.path, "observations.path");
  // Replies that are already kept need no key.
  if (target.name == "era5" && !study.era5.uses("files") && !fs::exists(study.workdir / "downloads/cds") &&
      !stage.arguments().dry_run) {
    find_cds_account(study.era5);
  }
  if (target.stage() != "train" && target.stage() != "baseline") return;
  const ModelSettings& model = study.models.at(target.model());
  if (model.borrow.empty()) find_inputs(target.model(), model.inputs, study.era5.variables);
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
}

}  // namespace dart
