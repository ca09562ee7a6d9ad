#include "stages/run/preflight.h"

#include <algorithm>

#include "common/settings/prerequisites.h"

namespace dart {

const std::vector<std::string>& stage_names() {
  static const std::vector<std::string> kNames{"catalog",   "himawari",  "era5",  "manifest",
                                               "regrid",    "normalize", "train", "predict",
                                               "calibrate", "verify",    "report"};
  return kNames;
}

void check_prerequisites(Stage& stage, const std::string& last) {
  const Study& study = stage.study();
  const auto reaches = [&](const char* name) {
    return std::ranges::find(stage_names(), name) <= std::ranges::find(stage_names(), last);
  };
  std::vector<std::string> faults;
  const auto check = [&](const std::function<void()>& find) {
    try {
      find();
    } catch (const InputError& error) {
      faults.emplace_back(error.what());
    }
  };
  check([&] { find_catalog_files(study.catalog); });
  // Replies that are already kept need no key.
  if (reaches("era5") && !study.era5.uses("files") && !fs::exists(study.workdir / "downloads/cds") &&
      !stage.arguments().dry_run) {
    check([&] { find_cds_account(study.era5); });
  }
  for (const std::string& name : reaches("train") ? stage.models() : std::vector<std::string>{}) {
    check([&] { find_inputs(name, study.models.at(name).inputs, study.era5.variables); });
  }
  if (faults.size() == 1) throw InputError("{}", faults.front());
  if (!faults.empty())
    throw InputError("{} things are needed first:\n- {}", faults.size(), fmt::join(faults, "\n- "));
}

}  // namespace dart
