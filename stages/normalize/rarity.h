#pragma once

#include <span>
#include <string>
#include <vector>

// How rare cold pixels are: tables 1 and 2 of the DART paper.
namespace dart {

struct Rarity {
  std::string split;
  double threshold_k = 0;
  size_t samples = 0;
  double mean_percent = 0;  ///< over samples, of each one's share of cold pixels
  double std_percent = 0;
  double median_percent = 0;
  size_t samples_with_none = 0;
  size_t samples_under_one_percent = 0;
};

/// `percents` holds each sample's cold cover.
Rarity measure_rarity(const std::string& split, double threshold_k, std::vector<float> percents);

std::string rarity_csv(const std::vector<Rarity>& rows);

/// Both tables, laid out for a terminal.
std::string rarity_tables(const std::vector<Rarity>& rows);

}  // namespace dart
