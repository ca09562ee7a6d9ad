#pragma once

#include "common/settings/study.h"

namespace dart {

/// The region of a study that takes it from a vector file. A satellite sees the cloud above a place some way
/// off, so for brightness temperature the box reaches that far beyond the shapes.
RegionSettings padded_region(const Study& study);

}  // namespace dart
