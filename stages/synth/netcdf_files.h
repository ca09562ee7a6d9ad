#pragma once

#include <set>
#include <string>
#include <vector>

#include "stages/synth/weather.h"

namespace dart {

/// What one CDS download holds.
struct CdsContent {
  std::vector<Time> times;
  std::vector<std::string> quantities;
  std::vector<double> levels_hpa;  ///< descending; none for single-level quantities
  Grid grid;
  Time preliminary_from = Time::max();
};

/// Laid out as the CDS has done since 2024.
std::string cds_file(const CdsContent& content, uint64_t seed, const Box& region);

/// Laid out as Guan and Waliser's catalog, 6-hourly at 1.5 degrees, with a river over the region at the
/// events.
std::string catalog_file(const std::set<Time>& events, const Box& region);

}  // namespace dart
