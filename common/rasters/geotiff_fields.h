#pragma once

#include "common/fields/field.h"

namespace dart {

/// What the only band of a GeoTIFF is called. Others go by their descriptions, or are band1, band2 and so on.
constexpr std::string_view kOnlyBand = "band";

bool has_geotiff_name(const fs::path& file);

/// By its first bytes or its name.
bool is_geotiff(const fs::path& file);

/// Lists its bands, and unpacks a gzipped one in memory. Files beside it, such as .aux.xml, are not read.
std::vector<Field> scan_geotiff(const FieldFile& file, const FieldFilter& filter);

}  // namespace dart
