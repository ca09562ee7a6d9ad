#pragma once

#include <mutex>

#include "common/fields/field.h"

namespace dart {

/// Reads maps of any format and projection on to one grid. Safe from any thread.
class RasterReader {
 public:
  explicit RasterReader(Grid grid) : grid_(std::move(grid)) {}

  /// Lists the maps of the chosen variables in NetCDF, HDF5, GRIB or GeoTIFF, which may be in a zip or gzip.
  /// The fields hold their file open or unpacked, so keep few.
  [[nodiscard]] std::vector<Field> scan(const fs::path& file,
                                        const std::function<bool(const FieldSource&)>& variable) const;

  /// A map of one of those fields, on the grid: the nearest cell, or area means if the source is clearly
  /// finer.
  [[nodiscard]] Array on_grid(const Array& map, const Cut& cut) const;

  [[nodiscard]] const Grid& grid() const { return grid_; }

 private:
  Grid grid_;
  mutable std::mutex mutex_;
  mutable std::map<ProjectedGrid, std::shared_ptr<const Cut>> projected_;
};

}  // namespace dart
