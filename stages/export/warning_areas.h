#pragma once

#include <gdal_priv.h>

#include "stages/export/outlook.h"

namespace dart {

/// warnings.geojson, written step by step: each warned area on the ground, and each area that is not
/// assessed.
class WarningAreas {
 public:
  WarningAreas(const Bulletin& bulletin, fs::path path);
  void add(const Outlook& outlook);
  void finish();

 private:
  const Bulletin& bulletin_;
  fs::path path_;
  GDALDatasetUniquePtr file_;
  OGRLayer* layer_ = nullptr;
};

}  // namespace dart
