#include "stages/export/districts.h"

#include <gdal_alg.h>
#include <ogr_api.h>

#include <cmath>
#include <ranges>
#include <set>

#include "common/core/text.h"
#include "common/vector/shapes.h"
#include "stages/export/rasters.h"

namespace dart {
namespace {

/// Boundary files hold a layer for each level of government.
std::vector<MapShape> finest_layer(std::vector<MapShape> shapes) {
  std::map<std::string, size_t> areas{{"", 0}};
  for (const MapShape& shape : shapes)
    areas[shape.layer] += shape.geometry->getDimension() == 2 ? shapes.size() : 1;
  const std::string finest =
      std::ranges::max_element(areas, {}, [](const auto& entry) { return entry.second; })->first;
  std::erase_if(shapes, [&](const MapShape& shape) { return shape.layer != finest; });
  return shapes;
}

/// One that is called a name, with the most different values.
std::string naming_field(const std::vector<MapShape>& shapes, const std::string& wanted,
                         const fs::path& file) {
  std::map<std::string, std::set<std::string>> values;
  for (const MapShape& shape : shapes) {
    for (const auto& [field, value] : shape.attributes) values[field].insert(value);
  }
  if (values.contains(wanted) || (values.empty() && wanted.empty())) return wanted;
  if (!wanted.empty())
    throw InputError("forecast.district_field: {} has no '{}'; it has {}", file, excerpt(wanted),
                     excerpt(fmt::format("{}", fmt::join(std::views::keys(values), ", ")), 300));
  return std::ranges::max_element(
             values, {},
             [](const auto& entry) {
               const std::string field = lower(entry.first);
               const bool is_name = field.contains("name") || field == "district" || field.ends_with("_en");
               return std::tuple(is_name, entry.second.size(), !parse_number(*entry.second.rbegin()));
             })
      ->first;
}

/// The pixels whose centres it holds or, if it is too small for that, those that it touches.
std::vector<uint32_t> pixels_of(OGRGeometry& shape, GDALDataset& canvas) {
  GDALGeoTransform place;
  canvas.GetGeoTransform(place);
  OGRGeometryH handle = OGRGeometry::ToHandle(&shape);
  OGREnvelope bounds;
  shape.getEnvelope(&bounds);
  const auto within = [](double index, int size) {
    return static_cast<int>(std::clamp<double>(index, 0, size));
  };
  const int width = canvas.GetRasterXSize();
  const int top = within((bounds.MaxY - place[3]) / place[5] - 1, canvas.GetRasterYSize());
  const int rows = within((bounds.MinY - place[3]) / place[5] + 2, canvas.GetRasterYSize()) - top;
  std::vector<uint32_t> pixels;
  for (const char* touched : {"ALL_TOUCHED=FALSE", "ALL_TOUCHED=TRUE"}) {
    // Its longitudes may count from either meridian.
    for (const double west : {place[0] - 360, place[0], place[0] + 360}) {
      const int left = within((bounds.MinX - west) / place[1] - 1, width);
      const int columns = within((bounds.MaxX - west) / place[1] + 2, width) - left;
      if (rows <= 0 || columns <= 0) continue;
      const GDALDatasetUniquePtr window(canvas.GetDriver()->Create("", columns, rows, 1, GDT_Byte, nullptr));
      window->SetGeoTransform({west + left * place[1], place[1], 0, place[3] + top * place[5], 0, place[5]});
      const int band = 1;
      const double inside = 1;
      const std::array<const char*, 2> options{touched, nullptr};
      GDALRasterizeGeometries(window.get(), 1, &band, 1, &handle, nullptr, nullptr, &inside, options.data(),
                              nullptr, nullptr);
      std::vector<uint8_t> burnt;
      if (window->GetRasterBand(band)->ReadRaster(burnt) != CE_None)
        throw Error("cannot read a district's pixels: {}", CPLGetLastErrorMsg());
      for (int pixel = 0; pixel < rows * columns; ++pixel) {
        if (burnt[pixel] != 0) pixels.push_back((top + pixel / columns) * width + left + pixel % columns);
      }
    }
    if (!pixels.empty()) break;
  }
  return pixels;
}

std::string rounded(double value) { return std::isnan(value) ? "" : fmt::format("{:.4g}", value); }

}  // namespace

Districts::Districts(const Bulletin& bulletin, const fs::path& file, const std::string& field)
    : bulletin_(bulletin),
      table_({"district", "run", "valid_time", "lead_hours", bulletin.target.column("threshold"), "status",
              "assessed_share", "warned_share", "mean_probability", "max_probability", "calibration", "flags",
              "notes"}) {
  const std::vector<MapShape> shapes = finest_layer(read_shapes(file, "forecast.districts"));
  const std::string naming = naming_field(shapes, field, file);
  const GDALDatasetUniquePtr canvas = placed_raster(bulletin.grid(), Array(bulletin.grid().shape()).values);
  std::map<std::string, int> seen;
  for (const MapShape& shape : shapes) {
    std::string name = shape.attributes.contains(naming) ? shape.attributes.at(naming) : "";
    if (!CPLIsUTF8(name.c_str(), -1))
      throw InputError(
          "forecast.districts: the names in {} are not UTF-8; save it so, or give a Shapefile its .cpg file",
          file);
    if (name.empty()) name = std::to_string(districts_.size() + 1);
    if (const int count = ++seen[name]; count > 1) name += fmt::format(" ({})", count);
    const double area =
        shape.geometry->getDimension() < 2 ? 0 : OGR_G_Area(OGRGeometry::ToHandle(shape.geometry.get()));
    District district{name, pixels_of(*shape.geometry, *canvas)};
    // Counting pixels is exact for one that lies inside, and its area tells of one that reaches out.
    OGREnvelope bounds;
    shape.geometry->getEnvelope(&bounds);
    const Box reach = bulletin.grid().bounds().widened(bulletin.grid().step() / 2);
    const double turn = 360 * std::round((reach.west + reach.east - bounds.MinX - bounds.MaxX) / 720);
    const bool inside = bounds.MinY >= reach.south && bounds.MaxY <= reach.north &&
                        bounds.MinX + turn >= reach.west && bounds.MaxX + turn <= reach.east;
    district.size = std::max({static_cast<double>(district.pixels.size()),
                              inside ? 0 : area / std::pow(bulletin.grid().step(), 2), 1.0});
    districts_.push_back(std::move(district));
  }
  if (std::ranges::all_of(districts_, [](const District& district) { return district.pixels.empty(); }))
    throw InputError(
        "forecast.districts: no shape in {} lies in the region ({}); check its projection, and that "
        "longitude comes first",
        file, bulletin.grid().bounds().describe());
}

Standing Districts::add(const Outlook& outlook) {
  constexpr double kWhole = 0.99;
  Standing standing;
  const std::string notes = fmt::format("{}", fmt::join(bulletin_.data_notes, " "));
  for (const District& district : districts_) {
    for (size_t level = 0; level < bulletin_.thresholds.size(); ++level) {
      const auto warnings = outlook.ground_warnings.plane(level);
      double assessed = 0;
      double warned = 0;
      double chances = 0;
      double highest = kUndefined;
      for (const uint32_t pixel : district.pixels) {
        if (std::isnan(warnings[pixel])) continue;
        const double chance = bulletin_.members > 1
                                  ? outlook.ground_probabilities.values[level * warnings.size() + pixel]
                                  : kUndefined;
        ++assessed;
        warned += warnings[pixel];
        chances += chance;
        highest = std::fmax(highest, chance);
      }
      const double share = assessed / district.size;
      const char* status =
          warned > 0 ? "warning"
                     : (assessed == 0 ? "not assessed" : (share < kWhole ? "partly assessed" : "no warning"));
      table_.add({district.name, iso(bulletin_.run.start), iso(outlook.step.time),
                  std::to_string(outlook.lead_hours), csv_number(bulletin_.thresholds[level]), status,
                  rounded(share), rounded(warned / assessed), rounded(chances / assessed), rounded(highest),
                  outlook.calibration, outlook.flags, notes});
      if (bulletin_.thresholds[level] != bulletin_.headline) continue;
      if (warned > 0) standing.warned.push_back(district.name);
      if (assessed == 0) standing.unassessed.push_back(district.name);
    }
  }
  return standing;
}

}  // namespace dart
