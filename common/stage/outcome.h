#pragma once

#include <string>

#include "common/core/json.h"

namespace dart {

/// How one run of a stage went. dart-run asks for it in DART_OUTCOMES, since make hides its recipes'
/// statuses.
struct Outcome {
  std::string target;  ///< in Makefile.pipeline
  int status = 0;
  std::string error;  ///< the first
  size_t jobs = 0;
  size_t stale = 0;
  std::string reason;  ///< why the first of those is
  bool waits = false;  ///< for a file of an earlier stage
};

// NOLINTNEXTLINE: the library's macro
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Outcome, target, status, error, jobs, stale, reason, waits)

}  // namespace dart
