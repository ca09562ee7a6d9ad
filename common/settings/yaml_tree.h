#pragma once

#include <string>

#include "common/core/json.h"

// YAML as a JSON tree whose scalars stay text, so that each setting decides what its value means.
namespace dart {

/// A mapping. A file that sets nothing is refused, unless `braces_suffice` and it is still a mapping, as `{}`
/// is.
Json read_yaml(const fs::path& file, bool braces_suffice = false);

/// Applies key.path=value, whose value is YAML too.
void apply_override(Json& tree, const std::string& assignment);

}  // namespace dart
