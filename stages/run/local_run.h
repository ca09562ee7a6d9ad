#pragma once

#include "stages/run/dag.h"

namespace dart {

/// Brings the DAG's goal up to date on this machine.
void run_locally(Stage& stage, const Dag& dag);

/// Says what a run would do, and estimates its disk, files and jobs.
void preview(Stage& stage, Dag dag);

}  // namespace dart
