#include "common/figures/image_bytes.h"

#include <cpl_vsi.h>

#include <memory>

#include "common/core/error.h"

namespace dart {

std::string image_bytes(GDALDataset& raster, const char* format, CSLConstList options) {
  const std::string file = VSIMemGenerateHiddenFilename(format);
  if (!GDALDatasetUniquePtr(GetGDALDriverManager()->GetDriverByName(format)->CreateCopy(
          file.c_str(), &raster, 0, options, nullptr, nullptr)))
    throw Error("cannot make a {} image: {}", format, CPLGetLastErrorMsg());
  vsi_l_offset size = 0;
  const std::unique_ptr<GByte, decltype(&VSIFree)> bytes(VSIGetMemFileBuffer(file.c_str(), &size, 1),
                                                         VSIFree);
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

}  // namespace dart
