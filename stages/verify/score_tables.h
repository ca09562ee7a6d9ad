#pragma once

#include "common/core/csv.h"
#include "common/stage/job.h"
#include "stages/verify/verification.h"

namespace dart {

/// Writes the files that docs/verification.md lists. Returns the pooled scores at the headline threshold, for
/// a terminal.
std::string write_scores(const Verification& verification, const fs::path& folder, Outputs& out);

/// Appends the pooled scores of all pixels, each row after the cells of `prefix`.
void add_pooled_rows(const Verification& verification, const std::vector<std::string>& prefix,
                     CsvWriter& table);

}  // namespace dart
