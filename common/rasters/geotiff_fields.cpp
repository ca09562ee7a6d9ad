#include "common/rasters/geotiff_fields.h"

#include <gdal_frmts.h>
#include <gdal_priv.h>

#include <algorithm>
#include <mutex>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/sources/field_files.h"

namespace dart {
namespace {

constexpr double kMostCells = 2e8;
constexpr int kLongestSide = 2'000'000;

/// Open for as long as one of its fields lives.
class GeoTiff {
 public:
  explicit GeoTiff(FieldFile file)
      : file_(std::move(file)), unpacked_(is_gzipped(file_.path) ? gunzip(file_.path) : "") {
    static std::once_flag registered;
    std::call_once(registered, [] {
      GDALRegister_GTiff();
      GDALSetCacheMax64(32 << 20);
    });
    // No sidecars: records do not hold them, and looking for them lists the folder once for each file.
    constexpr std::array<const char*, 2> kDrivers{"GTiff", nullptr};
    constexpr std::array<const char*, 2> kOptions{"GEOREF_SOURCES=INTERNAL", nullptr};
    const fs::path path =
        unpacked_.empty() ? fs::absolute(file_.path) : fs::path(VSIMemGenerateHiddenFilename("unpacked.tif"));
    if (!unpacked_.empty())
      VSIFCloseL(VSIFileFromMemBuffer(path.c_str(), reinterpret_cast<GByte*>(unpacked_.data()),
                                      unpacked_.size(), FALSE));
    const std::string name = path.filename();
    const std::array<const char*, 2> siblings{name.c_str(), nullptr};
    dataset_.reset(GDALDataset::Open(path.c_str(), GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR, kDrivers.data(),
                                     kOptions.data(), siblings.data()));
    if (!unpacked_.empty()) VSIUnlink(path.c_str());  // the data set keeps it open
    if (!dataset_) fail();
  }

  [[nodiscard]] GDALDataset& dataset() const { return *dataset_; }

  [[nodiscard]] std::shared_ptr<const Cut> cut(const FieldFilter& filter) const {
    GDALGeoTransform corner;
    const OGRSpatialReference* system = dataset_->GetSpatialRef();
    if (dataset_->GetGeoTransform(corner) != CE_None || system == nullptr) {
      throw InputError(
          "{} does not say where it lies; give it a projection and corners, as with gdal_translate -a_srs",
          file_.origin);
    }
    if (std::max(dataset_->GetRasterXSize(), dataset_->GetRasterYSize()) > kLongestSide)
      throw InputError("{} has over the limit of {} rows or columns", file_.origin, kLongestSide);
    ProjectedGrid grid{.rows = static_cast<size_t>(dataset_->GetRasterYSize()),
                       .columns = static_cast<size_t>(dataset_->GetRasterXSize()),
                       .affine = {corner[0] + (corner[1] + corner[2]) / 2, corner[1], corner[2],
                                  corner[3] + (corner[4] + corner[5]) / 2, corner[4], corner[5]}};
    if (!is_in_plain_degrees(*system) || corner[2] != 0 || corner[4] != 0) {
      constexpr std::array<const char*, 2> kFormat{"FORMAT=WKT2", nullptr};
      grid.crs = system->exportToWkt(kFormat.data());
      return filter.project(grid, file_.origin);
    }
    const auto axis = [](double first, double step, size_t size) {
      std::vector<double> nodes(size);
      for (size_t node = 0; node < size; ++node) nodes[node] = first + step * static_cast<double>(node);
      return nodes;
    };
    return std::make_shared<const Cut>(cut_out(axis(grid.affine[3], corner[5], grid.rows),
                                               axis(grid.affine[0], corner[1], grid.columns), filter.box,
                                               file_.origin));
  }

  /// Unpacked, with NaN for what the band's no-data value or mask hides.
  [[nodiscard]] std::vector<float> read(int number, int top, int left, int height, int width) {
    if (static_cast<double>(height) * width > kMostCells) {
      throw InputError(
          "{}: the region holds {} x {} of its cells, over the limit of {:.0f}; coarsen it, as with gdalwarp",
          file_.origin, height, width, kMostCells);
    }
    const std::scoped_lock lock(mutex_);
    const CPLErrorStateBackuper quiet(CPLQuietErrorHandler);
    GDALRasterBand* band = dataset_->GetRasterBand(number);
    std::vector<float> values(static_cast<size_t>(height) * width);
    std::vector<uint8_t> valid(values.size());
    if (band->RasterIO(GF_Read, left, top, width, height, values.data(), width, height, GDT_Float32, 0, 0) !=
            CE_None ||
        band->GetMaskBand()->RasterIO(GF_Read, left, top, width, height, valid.data(), width, height,
                                      GDT_Byte, 0, 0) != CE_None)
      fail();
    dataset_->FlushCache();
    const double scale = band->GetScale();
    const double offset = band->GetOffset();
    for (size_t cell = 0; cell < values.size(); ++cell)
      values[cell] = valid[cell] == 0 || std::isinf(values[cell])
                         ? kMissing
                         : static_cast<float>(values[cell] * scale + offset);
    return values;
  }

 private:
  static bool is_in_plain_degrees(const OGRSpatialReference& system) {
    return system.IsGeographic() != 0 && system.IsDerivedGeographic() == 0 &&
           system.GetPrimeMeridian() == 0 &&
           std::abs(system.GetAngularUnits() - CPLAtof(SRS_UA_DEGREE_CONV)) < 1e-9;
  }

  [[noreturn]] void fail() const {
    throw InputError("{} cannot be read as a GeoTIFF ({}); if it is cut off or corrupt, get it again",
                     file_.origin, excerpt(CPLGetLastErrorMsg(), 200));
  }

  FieldFile file_;
  std::string unpacked_;
  GDALDatasetUniquePtr dataset_;
  std::mutex mutex_;
};

std::string units_of(GDALRasterBand& band) {
  for (const char* units :
       {band.GetUnitType(), band.GetMetadataItem("units"), band.GetDataset()->GetMetadataItem("units")}) {
    if (units != nullptr && *units != '\0') return units;
  }
  return "";
}

}  // namespace

bool has_geotiff_name(const fs::path& file) {
  const std::string extension = lower((file.extension() == ".gz" ? file.stem() : file).extension().string());
  return extension == ".tif" || extension == ".tiff";
}

bool is_geotiff(const fs::path& file) {
  using namespace std::string_view_literals;
  constexpr std::array kMarks{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv};
  const bool is_sidecar = file.extension() == ".ovr" || file.extension() == ".msk";
  return has_geotiff_name(file) ||
         (!is_sidecar && std::ranges::contains(kMarks, file_start(file).substr(0, 4)));
}

std::vector<Field> scan_geotiff(const FieldFile& file, const FieldFilter& filter) {
  const CPLErrorStateBackuper quiet(CPLQuietErrorHandler);
  const auto tiff = std::make_shared<GeoTiff>(file);
  const int count = tiff->dataset().GetRasterCount();
  std::shared_ptr<const Cut> cut;
  std::vector<Field> fields;
  for (int number = 1; number <= count; ++number) {
    GDALRasterBand& band = *tiff->dataset().GetRasterBand(number);
    FieldSource source{file.file, file.origin, band.GetDescription(), "", units_of(band)};
    FieldKey key;
    // A stack of times, as Earth Engine exports one, is one variable.
    if (const auto named = time_in_name(source.variable)) key.time = named->time;
    if (count == 1 || key.time) source.variable = kOnlyBand;
    if (source.variable.empty()) source.variable = fmt::format("band{}", number);
    if (!filter.variable(source)) continue;
    if (!cut) cut = tiff->cut(filter);
    source.cut = cut;
    if (!filter.map(source, key)) continue;
    fields.push_back({std::make_shared<const FieldSource>(std::move(source)), key, [tiff, cut, number] {
                        return read_cut(*cut, false,
                                        [&](size_t top, size_t left, size_t height, size_t width) {
                                          return tiff->read(number, top, left, height, width);
                                        });
                      }});
  }
  return fields;
}

}  // namespace dart
