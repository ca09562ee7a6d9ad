#pragma once

#include <map>
#include <string>

#include "stages/audit/archive.h"

namespace dart {

/// The files that put a time in two splits, or that were fitted to data held out from them, each with its
/// fault.
std::map<std::string, std::string> find_leaks(const Archive& archive);

}  // namespace dart
