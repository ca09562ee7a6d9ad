#pragma once

#include "common/dataset/model_card.h"

namespace dart {

/// The job that brings another study's model onto this study's grids, with its weights and its normalisation
/// unchanged.
Job borrowing_job(Stage& stage, const std::string& name);

}  // namespace dart
