#pragma once

#include <set>

#include "common/core/file.h"
#include "common/core/time.h"

namespace dart {

/// A list of times as people type or export it: one a line, in any column of a table, under any header.
/// A line that could be read in two ways is an error that names it.
std::set<Time> read_time_list(const fs::path& path);

}  // namespace dart
