#pragma once

#include <string>
#include <vector>

#include "common/settings/study.h"

// What a study needs from its user. Each function says, in an InputError, what to get and where.
namespace dart {

/// The catalog's files. A name that exists only as NAME.part1, NAME.part2, ... gives those.
std::vector<fs::path> find_catalog_files(const CatalogSettings& settings);

/// The index among `channels` of each of a model's inputs.
std::vector<size_t> find_inputs(const std::string& model, const std::vector<std::string>& inputs,
                                const std::vector<std::string>& channels);

}  // namespace dart
