#include "common/settings/prerequisites.h"

#include <cctype>

#include <algorithm>

namespace dart {

std::vector<fs::path> find_catalog_files(const CatalogSettings& settings) {
  std::vector<fs::path> paths;
  for (fs::path path : settings.path) {
    if (path.extension() == ".part1") path.replace_extension();
    if (fs::exists(path) || !fs::exists(path.string() + ".part1")) {
      paths.push_back(path);
      continue;
    }
    // Not by a pattern, in which brackets in the name would have a meaning.
    const std::string start = path.filename().string() + ".part";
    for (const auto& entry : fs::directory_iterator(path.parent_path())) {
      const std::string name = entry.path().filename();
      if (name.starts_with(start) && std::isdigit(static_cast<unsigned char>(name[start.size()])) != 0)
        paths.push_back(entry.path());
    }
  }
  try {
    return find_files(paths, "catalog.path");
  } catch (const InputError& error) {
    throw InputError(
        "{}.\n  Download the Guan and Waliser catalog from https://doi.org/10.25346/S6/ZSW7UN to that place; "
        "its\n"
        "  .part files need not be joined. An ARTMIP catalog serves too, as does a list of times in "
        "catalog.times",
        error.what());
  }
}

std::vector<size_t> find_inputs(const std::string& model, const std::vector<std::string>& inputs,
                                const std::vector<std::string>& channels) {
  std::vector<size_t> indices;
  for (const std::string& input : inputs) {
    const auto found = std::ranges::find(channels, input);
    if (found == channels.end()) {
      throw InputError(
          "models.{}.inputs: '{}' is not among the predictors ({}); add it to era5.variables or drop it",
          model, input, fmt::join(channels, ", "));
    }
    indices.push_back(found - channels.begin());
  }
  return indices;
}

}  // namespace dart
