#pragma once

#include "common/stage/stage.h"

// For the tools that write a folder of source files with a pipeline.yaml.
namespace dart {

/// Keeps the stage's records in `out`, which must be new, empty or its own.
fs::path claim_study_folder(Stage& stage, const std::string& out);

/// Runs the jobs, and removes what others made before. Then writes pipeline.yaml.
void write_study_folder(Stage& stage, const std::string& what, std::vector<Job> jobs,
                        const std::string& configuration);

}  // namespace dart
