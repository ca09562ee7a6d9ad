#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/arrays/target.h"

// How rare events are: tables 1 and 2 of the DART paper.
namespace dart {

struct Rarity {
  std::string split;
  double threshold = 0;
  size_t samples = 0;
  double mean_percent = 0;  ///< over samples, of each one's share of event pixels
  double std_percent = 0;
  double median_percent = 0;
  size_t samples_with_none = 0;
  size_t samples_under_one_percent = 0;
};

/// `percents` holds each sample's share of event pixels.
Rarity measure_rarity(const std::string& split, double threshold, std::vector<float> percents);

std::string rarity_csv(const std::vector<Rarity>& rows, const Target& target);

/// Both tables, laid out for a terminal.
std::string rarity_tables(const std::vector<Rarity>& rows, const Target& target);

}  // namespace dart
