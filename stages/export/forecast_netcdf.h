#pragma once

#include "common/netcdf/netcdf_writer.h"
#include "stages/export/outlook.h"

namespace dart {

/// forecast.nc, written step by step.
class ForecastNetcdf {
 public:
  ForecastNetcdf(const Bulletin& bulletin, const fs::path& path);
  void add(const Outlook& outlook);
  void finish() { file_->finish(); }

 private:
  const Bulletin& bulletin_;
  std::optional<NetcdfStream> file_;
  size_t step_ = 0;
};

}  // namespace dart
