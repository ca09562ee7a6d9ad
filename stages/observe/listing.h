#pragma once

#include "stages/observe/variables.h"

namespace dart {

/// All that is kept of one file once it is listed.
struct Listing {
  FieldSource source;  ///< only its file and origin, if it was not opened
  std::vector<FieldKey> keys;
  bool is_dated_by_day = false;
  std::set<std::string> others;  ///< its variables, if it has no map of the quantity
};

/// One listing for each file. Opening a file takes longer than reading a map, so those of a long series are
/// not opened: they differ only by the times in their names, and are taken to be like the first and the last.
std::vector<Listing> list_files(const std::vector<fs::path>& files,
                                const std::function<FileMaps(const fs::path&)>& open, int threads);

}  // namespace dart
