#pragma once

#include <string_view>
#include <vector>

#include "common/fields/field.h"

namespace dart {

/// "nc", "grib" or "zip", by a file's first bytes, since the CDS sends zips under any name. Empty for others.
std::string_view format_of(std::string_view start);

/// Lists the maps in a NetCDF or GRIB file, or in those in a zip, which is unpacked under `scratch`.
/// Other files, such as notes and indexes, have none.
std::vector<Field> scan_fields(const fs::path& file, const FieldFilter& filter, const fs::path& scratch);

}  // namespace dart
