#pragma once

#include <string>
#include <vector>

#include "common/settings/study.h"

// A work folder is shared and copied, so what a job needs and others must not read is kept outside it.
namespace dart {

/// A study's settings, parted into what anyone may read and the rest.
struct PartedSettings {
  Json open;                         ///< a pipeline.yaml whose addresses hold no password or query
  std::vector<std::string> secrets;  ///< key=value, to restore those
};

PartedSettings part_settings(const Study& study);

/// Whether a line of shell seems to hold a password, a key or a token.
bool holds_secret(std::string_view line);

/// A file with this text that only its owner can read, in the user's own state folder. One file serves every
/// submission with the same text.
fs::path private_file(const std::string& text);

}  // namespace dart
