#pragma once

#include <gdal_priv.h>

#include "stages/export/outlook.h"

namespace dart {

/// Maps (bands, H, W) in memory, placed on the Earth. Each value is the centre of its pixel.
GDALDatasetUniquePtr placed_raster(const Grid& grid, std::span<const float> maps);

/// Cloud-Optimized GeoTIFFs of the first member, and of an ensemble's probabilities, by their file names.
/// Safe from any thread.
std::map<std::string, std::string> geotiffs(const Bulletin& bulletin, const Outlook& outlook);

}  // namespace dart
