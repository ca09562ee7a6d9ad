#pragma once

#include "common/stage/job.h"
#include "stages/verify/verification.h"

namespace dart {

/// Writes the files that docs/verification.md lists. Returns the pooled scores at the headline threshold, for
/// a terminal.
std::string write_scores(const Verification& verification, const fs::path& folder, Outputs& out);

}  // namespace dart
