#pragma once

#include "common/dataset/model_card.h"

namespace dart {

/// The job that brings another study's model onto this study's grids, with its weights and its normalisation
/// unchanged. What belongs to the cells of its own region stays behind. `sample` is any of the data set's.
Job borrowing_job(Stage& stage, const std::string& name, Time sample);

}  // namespace dart
