#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/arrays/range.h"
#include "common/arrays/target.h"
#include "common/core/file.h"

namespace dart {

/// Histograms of forecast and observed values over the pixels where both are present. Their bins are equal
/// steps of the transformed quantity. The calm end of its range, where rain is mostly found, has its own.
class PairedHistograms {
 public:
  /// The bins reach well past `usual`, a range of physical values, and the outermost hold all beyond.
  PairedHistograms(Target target, const Range& usual);

  /// Physical values. `forecast` may be several members, end to end.
  void add(const Array& forecast, const Array& observed);
  void merge(const PairedHistograms& other);

 private:
  friend class QuantileMap;

  /// With the oriented extremes of its values, so that a tie maps to exactly the value that is tied.
  struct ObservedBin {
    int64_t count = 0;
    float least = INFINITY;
    float most = -INFINITY;
  };

  Target target_;
  float low_ = 0;  ///< transformed
  float high_ = 0;
  std::vector<int64_t> forecast_;
  std::vector<ObservedBin> observed_;
};

/// A monotone, piecewise linear map under which forecasts reach each value as often as the observations did.
/// It is flat beyond its ends.
class QuantileMap {
 public:
  explicit QuantileMap(const PairedHistograms& histograms);
  QuantileMap(const fs::path& csv, Target target);

  /// Physical to physical.
  [[nodiscard]] std::vector<float> apply(std::span<const float> forecast) const;
  [[nodiscard]] std::string csv() const;
  [[nodiscard]] const Target& target() const { return target_; }

 private:
  void index_knots();
  [[nodiscard]] size_t cell_of(float oriented) const;

  Target target_;
  std::vector<float> from_;  ///< oriented, and never falling
  std::vector<float> to_;
  std::vector<uint32_t> first_knot_;  ///< in each of many equal cells of the range, to spare a search
  double cells_per_unit_ = 0;
};

}  // namespace dart
