#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/core/file.h"

namespace dart {

/// Histograms of forecast and observed kelvin over the pixels where both are present.
struct PairedHistograms {
  std::vector<int64_t> forecast;
  std::vector<int64_t> observed;

  PairedHistograms();

  /// `forecast_k` may be several members, end to end.
  void add(std::span<const float> forecast_k, std::span<const float> observed_k);
  void merge(const PairedHistograms& other);
};

/// A monotone, piecewise linear map under which forecasts fall at or below each temperature as often as the
/// observations did. It is flat beyond its ends.
class QuantileMap {
 public:
  explicit QuantileMap(const PairedHistograms& histograms);
  explicit QuantileMap(const fs::path& csv);

  [[nodiscard]] std::vector<float> apply(std::span<const float> forecast_k) const;
  [[nodiscard]] std::string csv() const;

 private:
  void index_knots();
  [[nodiscard]] size_t cell_of(float forecast_k) const;

  std::vector<float> from_;  ///< never falling
  std::vector<float> to_;
  std::vector<uint32_t> first_knot_;  ///< in each of many equal cells of the range, to spare a search
  float cells_per_kelvin_ = 0;
};

}  // namespace dart
