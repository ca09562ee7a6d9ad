#pragma once

#include "stages/export/outlook.h"

namespace dart {

/// warnings.geojson, step by step: each warned area on the ground, and each area that is not assessed. GDAL
/// outlines them, but its GeoJSON writer is several times slower, and takes one thread.
class WarningAreas {
 public:
  WarningAreas(const Bulletin& bulletin, const fs::path& path);

  /// One step's features. Safe from any thread.
  [[nodiscard]] std::string draw(const Outlook& outlook) const;

  void add(std::string_view features);
  void finish();

 private:
  const Bulletin& bulletin_;
  FileWriter file_;
  bool is_empty_ = true;
};

}  // namespace dart
