#include "stages/export/rasters.h"

#include <ogr_spatialref.h>
#include "common/figures/image_bytes.h"

namespace dart {
namespace {

std::string cog_bytes(const Bulletin& bulletin, const Outlook& outlook, std::span<const float> maps,
                      const std::vector<std::string>& names, const char* units) {
  const GDALDatasetUniquePtr raster = placed_raster(bulletin.grid(), maps);
  for (const auto& [key, value] :
       std::map<std::string, std::string>{{"TITLE", bulletin.title()},
                                          {"VALID_TIME", iso(outlook.step.time)},
                                          {"LEAD_HOURS", std::to_string(outlook.lead_hours)},
                                          {"STATUS", outlook.status()},
                                          {"CALIBRATION", outlook.calibration},
                                          {"FLAGS", outlook.flags},
                                          {"NOTES", bulletin.remarks()},
                                          {"TIFFTAG_COPYRIGHT", bulletin.credit()}}) {
    raster->SetMetadataItem(key.c_str(), value.c_str());
  }
  if (bulletin.target.is_tbb()) raster->SetMetadataItem("VIEW", "satellite");
  for (int band = 1; const std::string& name : names) {
    raster->GetRasterBand(band)->SetDescription(name.c_str());
    raster->GetRasterBand(band++)->SetUnitType(units);
  }
  // Cubic overviews, the default, overshoot: to negative rain, and to probabilities above 1.
  const std::array<const char*, 5> options{"COMPRESS=DEFLATE", "LEVEL=1", "PREDICTOR=YES",
                                           "OVERVIEW_RESAMPLING=AVERAGE", nullptr};
  return image_bytes(*raster, "COG", options.data());
}

}  // namespace

GDALDatasetUniquePtr placed_raster(const Grid& grid, std::span<const float> maps) {
  const auto rows = static_cast<int>(grid.latitudes.size());
  const auto columns = static_cast<int>(grid.longitudes.size());
  const auto bands = static_cast<int>(maps.size() / element_count(grid.shape()));
  GDALDatasetUniquePtr raster(
      GetGDALDriverManager()->GetDriverByName("MEM")->Create("", columns, rows, bands, GDT_Float32, nullptr));
  const Box box = grid.bounds();
  const double step = grid.step();
  raster->SetGeoTransform(
      {box.west - step / 2 - (box.west >= 180 ? 360 : 0), step, 0, box.north + step / 2, 0, -step});
  OGRSpatialReference degrees(SRS_WKT_WGS84_LAT_LONG);
  degrees.SetAxisMappingStrategy(OAMS_TRADITIONAL_GIS_ORDER);
  raster->SetSpatialRef(&degrees);
  for (GDALRasterBand* band : raster->GetBands()) band->SetNoDataValue(kUndefined);
  if (raster->RasterIO(GF_Write, 0, 0, columns, rows, const_cast<float*>(maps.data()), columns, rows,
                       GDT_Float32, bands, nullptr, 0, 0, 0) != CE_None)
    throw Error("cannot fill a raster: {}", CPLGetLastErrorMsg());
  return raster;
}

std::map<std::string, std::string> geotiffs(const Bulletin& bulletin, const Outlook& outlook) {
  const std::string ending = "_" + stamp(outlook.step.time) + ".tif";
  std::map<std::string, std::string> files{
      {bulletin.field_name() + ending,
       cog_bytes(bulletin, outlook, outlook.members.plane(0), {bulletin.first_member_title()},
                 bulletin.target.units.c_str())}};
  if (bulletin.members == 1) return files;
  std::vector<std::string> names;
  names.reserve(bulletin.thresholds.size());
  for (const double threshold : bulletin.thresholds) names.push_back(bulletin.probability_title(threshold));
  files["probability" + ending] = cog_bytes(bulletin, outlook, outlook.probabilities.values, names, "1");
  return files;
}

}  // namespace dart
