#pragma once

#include <algorithm>

#include "common/fields/cf_statistics.h"

// A NetCDF variable as a set of maps: what labels each, and how one is read.
namespace dart {

/// Which of a variable's axes run down and across its maps.
struct MapAxes {
  size_t row;
  size_t column;

  /// Those of its latitudes and longitudes, or of its y and x. Nothing if it has neither.
  static std::optional<MapAxes> of(const NetcdfVariable& data, const Coordinates& coordinates);
};

/// A coordinate's values, looked up by an index into the data variable.
template <class T>
class Labels {
 public:
  Labels() = default;

  Labels(const NetcdfVariable& coordinate, const NetcdfVariable& data, std::vector<T> values)
      : strides_(data.shape.size(), 0), values_(std::move(values)) {
    size_t stride = 1;
    for (size_t axis = coordinate.shape.size(); axis-- > 0;) {
      const auto shared = std::ranges::find(data.dimensions, coordinate.dimensions[axis]);
      if (shared == data.dimensions.end()) continue;
      strides_[shared - data.dimensions.begin()] = stride;
      stride *= coordinate.shape[axis];
    }
  }

  [[nodiscard]] bool varies_along(size_t axis) const { return !strides_.empty() && strides_[axis] != 0; }

  [[nodiscard]] T at(const Shape& index, T otherwise = {}) const {
    const size_t flat = std::inner_product(strides_.begin(), strides_.end(), index.begin(), size_t{0});
    return flat < values_.size() ? values_[flat] : otherwise;
  }

 private:
  Shape strides_;
  std::vector<T> values_;
};

/// The time, run, level and member of each of a variable's maps.
class MapLabels {
 public:
  MapLabels(const NetcdfFile& file, const NetcdfVariable& data, const Coordinates& coordinates, MapAxes axes);

  /// The axes along which there are several maps, and no label tells them apart.
  [[nodiscard]] std::vector<size_t> unlabelled_axes() const;
  [[noreturn]] void refuse_unlabelled(size_t axis) const;

  /// Gives each map's key and first cell, in the file's order. One whose time or level is fill is left out.
  void each(const std::function<void(const FieldKey&, const Shape&)>& visit) const;

  [[nodiscard]] const std::string& statistic_origin() const { return statistic_.origin; }

 private:
  template <class T>
  using Ends = Labels<std::optional<std::pair<T, T>>>;

  void read_members();
  [[nodiscard]] FieldKey key_at(const Shape& index) const;

  const NetcdfFile& file_;
  const NetcdfVariable& data_;
  Coordinates coordinates_;
  Shape extents_;  ///< 1 along the maps' own axes
  StatedStatistic statistic_;
  bool are_monthly_means_ = false;  ///< by the steps between their times
  Labels<std::optional<Time>> times_;
  Labels<std::optional<Time>> runs_;
  Labels<std::optional<std::chrono::seconds>> leads_;
  Ends<Time> time_bounds_;
  Ends<std::chrono::seconds> lead_bounds_;
  Labels<double> levels_;
  Labels<std::optional<int>> members_;
  Labels<double> versions_;
};

/// The cut of the map that starts at this cell.
Array read_map(const NetcdfFile& file, const NetcdfVariable& data, MapAxes axes, const Cut& cut, Shape start);

}  // namespace dart
