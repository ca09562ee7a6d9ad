#include "stages/export/warning_areas.h"

#include <gdal_alg.h>
#include <ogrsf_frmts.h>

#include <cmath>

#include "stages/export/rasters.h"

namespace dart {

WarningAreas::WarningAreas(const Bulletin& bulletin, fs::path path)
    : bulletin_(bulletin), path_(std::move(path)) {
  fs::remove(path_);  // the driver replaces no file
  file_.reset(GetGDALDriverManager()->GetDriverByName("GeoJSON")->Create(path_.c_str(), 0, 0, 0, GDT_Unknown,
                                                                         nullptr));
  const OGRSpatialReference degrees =
      *placed_raster(bulletin.grid(), Array(bulletin.grid().shape()).values)->GetSpatialRef();
  const std::string description = "DESCRIPTION=" + bulletin.title() + ". " + bulletin.remarks();
  const std::array<const char*, 4> options{"RFC7946=YES", "COORDINATE_PRECISION=5", description.c_str(),
                                           nullptr};
  if (file_) layer_ = file_->CreateLayer("warnings", &degrees, wkbUnknown, options.data());
  if (layer_ == nullptr) throw Error("cannot write {}: {}", path_, CPLGetLastErrorMsg());
  for (const auto& [name, type] : {std::pair("run", OFTString),
                                   {"valid_time", OFTString},
                                   {"lead_hours", OFTInteger},
                                   {"status", OFTString},
                                   {"threshold_k", OFTReal},
                                   {"calibration", OFTString},
                                   {"flags", OFTString}}) {
    const OGRFieldDefn field(name, type);
    std::ignore = layer_->CreateField(&field);
  }
}

void WarningAreas::add(const Outlook& outlook) {
  constexpr float kUnassessed = 2;
  for (size_t level = 0; level < bulletin_.thresholds.size(); ++level) {
    std::vector<float> classes(outlook.ground_warnings.plane_size());
    std::ranges::transform(outlook.ground_warnings.plane(level), classes.begin(),
                           [&](float value) { return std::isnan(value) ? kUnassessed : value; });
    const GDALDatasetUniquePtr raster = placed_raster(bulletin_.grid(), classes);
    const GDALDatasetUniquePtr scratch(
        GetGDALDriverManager()->GetDriverByName("MEM")->Create("", 0, 0, 0, GDT_Unknown, nullptr));
    OGRLayer* polygons = scratch->CreateLayer("areas");
    const OGRFieldDefn field("class", OFTInteger);
    // The band is its own mask, so that 0 makes no polygon.
    GDALRasterBand* band = raster->GetRasterBand(1);
    if (polygons->CreateField(&field) != OGRERR_NONE ||
        GDALPolygonize(band, band, polygons, 0, nullptr, nullptr, nullptr) != CE_None)
      throw Error("cannot outline the warnings: {}", CPLGetLastErrorMsg());
    for (const auto& polygon : polygons) {
      OGRFeature feature(layer_->GetLayerDefn());
      feature.SetGeometry(polygon->GetGeometryRef());
      feature.SetField("run", (iso(bulletin_.run.start) + "Z").c_str());
      feature.SetField("valid_time", (iso(outlook.step.time) + "Z").c_str());
      feature.SetField("lead_hours", outlook.lead_hours);
      feature.SetField("status", polygon->GetFieldAsInteger(0) == 1 ? "warning" : "not assessed");
      feature.SetField("threshold_k", bulletin_.thresholds[level]);
      feature.SetField("calibration", outlook.calibration.c_str());
      feature.SetField("flags", outlook.flags.c_str());
      if (layer_->CreateFeature(&feature) != OGRERR_NONE)
        throw Error("cannot write {}: {}", path_, CPLGetLastErrorMsg());
    }
  }
}

void WarningAreas::finish() {
  // The driver does not report a full disk on closing.
  if (file_->Close() != CE_None || !MappedFile(path_).bytes().ends_with("]\n}\n"))
    throw Error("cannot write {}; is the disk full?", path_);
}

}  // namespace dart
