#pragma once

#include <string_view>
#include <vector>

#include "common/fields/field.h"

namespace dart {

/// "nc", "grib" or "zip", by a file's first bytes, since the CDS sends zips under any name. Empty for others.
std::string_view format_of(std::string_view start);

bool is_gzipped(const fs::path& file);

/// The content of such a file.
std::string gunzip(const fs::path& file);

/// The file itself, or the content of a zip or gzip, which is unpacked under `scratch`.
std::vector<FieldFile> unpacked(const fs::path& file, const fs::path& scratch);

/// Lists the maps in a NetCDF or GRIB file. Other files, such as notes and indexes, have none.
std::vector<Field> scan_unpacked(const FieldFile& file, const FieldFilter& filter);

/// Both in turn.
std::vector<Field> scan_fields(const fs::path& file, const FieldFilter& filter, const fs::path& scratch);

}  // namespace dart
