#pragma once

#include <gdal_priv.h>

#include "common/core/csv.h"
#include "common/vector/shapes.h"
#include "stages/export/outlook.h"

namespace dart {

/// The names of the districts in each state, at one step and the headline threshold.
struct Standing {
  std::vector<std::string> warned;
  std::vector<std::string> partly_assessed;
  std::vector<std::string> unassessed;
};

/// districts.csv, filled step by step from the figures on the ground.
class Districts {
 public:
  /// `field` is the attribute that names them, or empty to have it found.
  Districts(const Bulletin& bulletin, const fs::path& file, const std::string& field);

  Standing add(const Outlook& outlook);

  [[nodiscard]] const std::string& csv() const { return table_.text(); }

 private:
  struct District {
    std::string name;
    std::vector<uint32_t> pixels;
    double size = 0;  ///< in pixels, with those outside the region
    bool is_inside = true;
  };

  [[nodiscard]] District placed(std::string name, const MapShape& shape, GDALDataset& canvas) const;

  const Bulletin& bulletin_;
  std::vector<District> districts_;
  CsvWriter table_;
};

}  // namespace dart
