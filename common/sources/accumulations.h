#pragma once

#include <vector>

#include "common/sources/roles.h"

// ERA5's totals are of one hour. A forecast's count from its start, or from the start of a bucket.
namespace dart {

/// Whether the map is a total, or a mean rate, that may cover more than an hour.
bool accumulates(const Term& term, const FieldSource& source, const FieldKey& key);

/// From all such maps of one term, each time's mean hour since the step before. A map that cannot give that
/// throws when it is read. The empty totals at the start of a run are dropped.
std::vector<Candidate> hourly_amounts(const Term& term, std::vector<Candidate> totals);

}  // namespace dart
