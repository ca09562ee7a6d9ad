#pragma once

#include <gdal_priv.h>

#include <string>

namespace dart {

/// The raster as a file of one of GDAL's formats. `options` end with a null. Safe from any thread.
std::string image_bytes(GDALDataset& raster, const char* format, CSLConstList options);

}  // namespace dart
