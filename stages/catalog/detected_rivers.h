#pragma once

#include <set>

#include "common/settings/study.h"

namespace dart {

struct Detection {
  std::set<Time> checked;  ///< the steps that the files have
  std::set<Time> rivers;
};

/// Runs the forecasts' river detector on wide fields.
Detection detect_rivers(const std::vector<fs::path>& files, const Box& region, const std::set<Time>& steps,
                        const RiverSettings& settings, int threads);

/// events/agreement.csv, with the catalog as the truth. Also tells the user.
std::string agreement_csv(const Detection& detection, const std::set<Time>& catalogued);

}  // namespace dart
