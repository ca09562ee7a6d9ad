#include "common/rasters/raster_reader.h"

#include <algorithm>

#include "common/fields/resampling.h"
#include "common/rasters/geotiff_fields.h"
#include "common/rasters/projection.h"
#include "common/sources/field_files.h"

namespace dart {
namespace {

constexpr double kLeastValidShare = 0.5;  // of a cell, for an area mean

}  // namespace

std::vector<Field> RasterReader::scan(const fs::path& file,
                                      const std::function<bool(const FieldSource&)>& variable) const {
  const auto project = [&](const ProjectedGrid& source, const std::string& origin) {
    constexpr size_t kMostKept = 8;
    const std::scoped_lock lock(mutex_);
    if (const auto known = projected_.find(source); known != projected_.end()) return known->second;
    if (projected_.size() == kMostKept) projected_.clear();
    const auto cut = std::make_shared<const Cut>(cut_projected(source, grid_, kLeastValidShare, origin));
    return projected_[source] = cut;
  };
  const FieldFilter filter{cell_bounds(grid_), variable, [](const auto&, const auto&) { return true; },
                           project};
  if (has_geotiff_name(file)) return scan_geotiff(FieldFile::at(file), filter);
  std::vector<Field> fields;
  for (const FieldFile& plain : unpacked(file, fs::temp_directory_path()))
    std::ranges::move((is_geotiff(plain.path) ? scan_geotiff : scan_unpacked)(plain, filter),
                      std::back_inserter(fields));
  return fields;
}

Array RasterReader::on_grid(const Array& map, const Cut& cut) const {
  if (cut.reproject) return cut.reproject(map);
  return is_clearly_finer(cut.grid, grid_) ? area_means(map, cut.grid, grid_, kLeastValidShare)
                                           : nearest_cells(map, cut.grid, grid_);
}

}  // namespace dart
