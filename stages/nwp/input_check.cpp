#include "stages/nwp/input_check.h"

#include <algorithm>
#include <ranges>

#include "common/sources/recipes.h"
#include "common/sources/static_names.h"
#include "stages/nwp/open_data_layout.h"
#include "stages/nwp/source.h"

namespace dart {
namespace {

/// None if they are not there yet.
std::vector<fs::path> files_so_far(const std::function<std::vector<fs::path>()>& find) {
  try {
    return find();
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

void warn_of_lacking_inputs(Stage& stage) {
  const Study& study = stage.study();
  const std::string& source = study.forecast.source;
  const std::vector<fs::path> files =
      source == "files" ? files_so_far([&] { return forecast_files(study); }) : std::vector<fs::path>();
  if (source == "era5" || (source == "files" && files.empty())) return;
  std::set<std::string> inputs;
  for (const std::string& model : stage.models()) {
    for (const std::string& trained : study.sources_of(model))
      inputs.insert_range(study.models.at(trained).inputs);
  }
  Wanted wanted = wanted_by({inputs.begin(), inputs.end()}, {}, 0);
  wanted.longest_mean = longest_mean_in(study);
  const FieldIndex index(wanted, files, {Time{}});  // no map is kept
  const std::set<Term> offered = source == "files" ? index.terms() : published_terms(source);
  std::vector<std::string> lacking;
  for (const auto& [name, term] : std::views::zip(wanted.names, wanted.predictors)) {
    if (!choose_recipe(term, offered)) lacking.push_back(name);
  }
  // A model stores its static inputs.
  const auto own = files_so_far([&] { return find_files(study.era5.path, "era5.path"); });
  for (const std::string& name : find_static_names(own, lacking)) std::erase(lacking, name);
  if (lacking.empty()) return;
  warn(
      "the forecast source {} has no {}, so a model with {} can be trained and scored, but cannot forecast "
      "from it. To forecast, change era5.variables, the model's inputs or forecast.source",
      source == "files" ? "in forecast.path" : source, fmt::join(lacking, ", "),
      lacking.size() == 1 ? "that input" : "those inputs");
}

}  // namespace dart
