#pragma once

#include "stages/verify/scored_file.h"

namespace dart {

/// Sets the files' cuts so that their pixels correspond: by the coordinates that both have, and otherwise by
/// position. Refuses files that lie in different places.
void put_on_one_grid(ScoredFile& forecast, ScoredFile& observed);

}  // namespace dart
