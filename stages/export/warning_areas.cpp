#include "stages/export/warning_areas.h"

#include <gdal_alg.h>
#include <ogrsf_frmts.h>

#include <cmath>

#include "stages/export/rasters.h"

namespace dart {

namespace {

std::string one_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// The outer ring turns anticlockwise, and holes clockwise.
Json rings_of(OGRPolygon& polygon) {
  constexpr double kStepsInDegree = 1e5;
  const auto rounded = [](double degrees) { return std::round(degrees * kStepsInDegree) / kStepsInDegree; };
  Json rings;
  for (OGRLinearRing* ring : polygon) {
    if ((ring->isClockwise() != 0) == rings.empty()) ring->reversePoints();
    Json& points = rings.emplace_back();
    for (int point = 0; point < ring->getNumPoints(); ++point)
      points.push_back(Json::array_t{rounded(ring->getX(point)), rounded(ring->getY(point))});
  }
  return rings;
}

/// Cut at the date line, with longitudes from -180 to 180.
Json geometry_of(OGRGeometry& area) {
  OGREnvelope bounds;
  area.getEnvelope(&bounds);
  if (bounds.MinX >= -180 && bounds.MaxX <= 180)
    return {{"type", "Polygon"}, {"coordinates", rings_of(*area.toPolygon())}};
  const std::array<const char*, 2> options{"WRAPDATELINE=YES", nullptr};
  OGRSpatialReference degrees(SRS_WKT_WGS84_LAT_LONG);
  degrees.SetAxisMappingStrategy(OAMS_TRADITIONAL_GIS_ORDER);
  const std::unique_ptr<OGRGeometry> placed(area.clone());
  placed->assignSpatialReference(&degrees);
  const std::unique_ptr<OGRGeometry> parts(OGRGeometryFactory::forceToMultiPolygon(
      OGRGeometryFactory::transformWithOptions(placed.get(), nullptr, const_cast<char**>(options.data()))));
  if (!parts || parts->getGeometryType() != wkbMultiPolygon)
    throw Error("cannot cut a warning at the date line: {}", CPLGetLastErrorMsg());
  Json polygons;
  for (OGRPolygon* part : parts->toMultiPolygon()) polygons.push_back(rings_of(*part));
  return {{"type", "MultiPolygon"}, {"coordinates", std::move(polygons)}};
}

}  // namespace

WarningAreas::WarningAreas(const Bulletin& bulletin, const fs::path& path)
    : bulletin_(bulletin), file_(path) {
  file_.write(fmt::format(
      R"({{"type":"FeatureCollection","name":"warnings","description":{},"attribution":{},"features":[)",
      one_line(bulletin.title() + ". " + bulletin.remarks()), one_line(bulletin.credit())));
}

std::string WarningAreas::draw(const Outlook& outlook) const {
  std::string features;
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
    const auto properties = [&](const char* status) {
      return one_line({{"run", iso(bulletin_.run.start) + "Z"},
                       {"valid_time", iso(outlook.step.time) + "Z"},
                       {"lead_hours", outlook.lead_hours},
                       {"status", status},
                       {bulletin_.target.column("threshold"), bulletin_.thresholds[level]},
                       {"calibration", outlook.calibration},
                       {"flags", outlook.flags}});
    };
    const std::string warned = properties("warning");
    const std::string unassessed = properties("not assessed");
    for (const auto& polygon : polygons) {
      features += features.empty() ? "" : ",\n";
      features += fmt::format(R"({{"type":"Feature","properties":{},"geometry":{}}})",
                              polygon->GetFieldAsInteger(0) == 1 ? warned : unassessed,
                              one_line(geometry_of(*polygon->GetGeometryRef())));
    }
  }
  return features;
}

void WarningAreas::add(std::string_view features) {
  if (features.empty()) return;
  file_.write(std::exchange(is_empty_, false) ? "\n" : ",\n");
  file_.write(features);
}

void WarningAreas::finish() {
  file_.write("\n]}\n");
  file_.finish();
}

}  // namespace dart
