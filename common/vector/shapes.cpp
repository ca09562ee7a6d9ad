#include "common/vector/shapes.h"

#include <gdal_priv.h>
#include <ogrsf_frmts.h>

#include <array>

#include "common/core/error.h"

namespace dart {

std::vector<MapShape> read_shapes(const fs::path& path, std::string_view setting) {
  // Formats that hold their own shapes; others, such as VRT, can name files and addresses to open.
  constexpr std::array<const char*, 8> kDrivers{"GeoJSON", "TopoJSON", "ESRI Shapefile", "GPKG",
                                                "KML",     "LIBKML",   "FlatGeobuf",     nullptr};
  GDALAllRegister();
  const CPLErrorStateBackuper quiet(CPLQuietErrorHandler);
  const GDALDatasetUniquePtr file(
      GDALDataset::Open(((path.extension() == ".zip" ? "/vsizip/" : "") + path.string()).c_str(),
                        GDAL_OF_VECTOR | GDAL_OF_VERBOSE_ERROR, kDrivers.data()));
  if (!file) {
    throw InputError("{}: {} is not a GeoJSON, Shapefile, GeoPackage or KML file ({})", setting, path,
                     CPLGetLastErrorMsg());
  }
  OGRSpatialReference degrees;
  degrees.SetWellKnownGeogCS("CRS84");
  degrees.SetAxisMappingStrategy(OAMS_TRADITIONAL_GIS_ORDER);

  std::vector<MapShape> shapes;
  for (OGRLayer* layer : file->GetLayers()) {
    if (layer->GetGeomType() == wkbNone) continue;  // a plain table
    for (int number = 0; const auto& feature : layer) {
      ++number;
      OGRGeometry* shape = feature->GetGeometryRef();
      // GDAL gives none for one that it cannot parse, and a district must not drop out unseen.
      if (shape == nullptr || shape->IsEmpty() != 0)
        throw InputError("{}: feature {} of {} has no shape that can be read; mend or remove it", setting,
                         number, path);
      const OGRSpatialReference* system = shape->getSpatialReference();
      if (system != nullptr && system->IsProjected() != 0)
        shape->segmentize(10'000 / system->GetLinearUnits());
      if (system != nullptr && shape->transformTo(&degrees) != OGRERR_NONE) {
        throw InputError("{}: the shapes in {} do not convert to degrees ({})", setting, path,
                         CPLGetLastErrorMsg());
      }
      MapShape& kept = shapes.emplace_back(MapShape{std::unique_ptr<OGRGeometry>(shape->clone())});
      kept.layer = layer->GetName();
      for (int field = 0; field < feature->GetFieldCount(); ++field)
        kept.attributes[feature->GetFieldDefnRef(field)->GetNameRef()] = feature->GetFieldAsString(field);
    }
  }
  return shapes;
}

}  // namespace dart
