#pragma once

#include <string>

#include "stages/audit/archive.h"

namespace dart {

/// Every hash, schema, physical range and input, and that nothing saw test data.
Findings check(const Archive& archive, int threads);

/// One file's content in brief, and its lineage back to the sources.
Findings show(const Archive& archive, const fs::path& file);

struct ReplayChoice {
  int sample = 0;  ///< 0 for every job
  int seed = 0;
  std::string stage;  ///< empty for all
};

/// Makes artifacts again in a scratch folder, and compares.
Findings replay(const Archive& archive, const ReplayChoice& choice, int threads, bool dry_run);

/// The first stage at which two work folders part.
Findings diff(const Archive& first, const Archive& second, int threads);

}  // namespace dart
