#pragma once

#include <set>

#include "common/rasters/raster_reader.h"
#include "common/settings/study.h"

// Which variable of a file holds the quantity, and what the file leaves unsaid about it.
namespace dart {

struct FileMaps {
  std::vector<Field> fields;     ///< of one variable, each with a time
  std::set<std::string> others;  ///< the file's other variables
  bool is_dated_by_day = false;  ///< the time is a bare date in the file's name
};

/// The maps of `variable` or, if that is empty, of the one that has a usual name for the quantity.
FileMaps find_maps(const RasterReader& reader, const fs::path& file, const std::string& variable,
                   const std::string& quantity);

/// The file's own, or else the product's, or else those stated. Empty if nothing gives them.
std::string units_of(const FieldSource& source, const QuantitySettings& stated);

}  // namespace dart
