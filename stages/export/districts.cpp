#include "stages/export/districts.h"

#include <gdal_alg.h>

#include <cmath>
#include <set>

#include "common/core/text.h"
#include "common/vector/vector_region.h"
#include "stages/export/rasters.h"

namespace dart {
namespace {

using FieldValues = std::map<std::string, std::set<std::string>>;

/// One that is called a name, with the most different values.
std::string likeliest_name_field(const FieldValues& values) {
  return std::ranges::max_element(
             values, {},
             [](const auto& entry) {
               const std::string field = lower(entry.first);
               const bool is_name = field.contains("name") || field == "district" || field.ends_with("_en");
               return std::tuple(is_name, entry.second.size(), !parse_number(*entry.second.rbegin()));
             })
      ->first;
}

/// By layer: the wanted one, where a layer has it.
std::map<std::string, std::string> naming_fields(const std::vector<MapShape>& shapes,
                                                 const std::string& wanted, const fs::path& file) {
  std::map<std::string, FieldValues> layers;
  std::set<std::string> fields;
  for (const MapShape& shape : shapes) {
    for (const auto& [field, value] : shape.attributes) {
      layers[shape.layer][field].insert(value);
      fields.insert(field);
    }
  }
  if (!wanted.empty() && !fields.contains(wanted))
    throw InputError("forecast.district_field: {} has no '{}'; it has {}", file, excerpt(wanted),
                     excerpt(fmt::format("{}", fmt::join(fields, ", ")), 300));
  std::map<std::string, std::string> chosen;
  for (const auto& [layer, values] : layers)
    chosen[layer] = values.contains(wanted) ? wanted : likeliest_name_field(values);
  return chosen;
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
  const std::vector<MapShape> shapes = read_shapes(file, "forecast.districts");
  std::map<std::string, std::string> fields = naming_fields(shapes, field, file);
  const GDALDatasetUniquePtr canvas = placed_raster(bulletin.grid(), Array(bulletin.grid().shape()).values);
  std::map<std::string, int> seen;
  for (const MapShape& shape : shapes) {
    const std::string& naming = fields[shape.layer];
    std::string name = shape.attributes.contains(naming) ? shape.attributes.at(naming) : "";
    if (!CPLIsUTF8(name.c_str(), -1))
      throw InputError(
          "forecast.districts: the names in {} are not UTF-8; save it so, or give a Shapefile its .cpg file",
          file);
    if (name.empty()) name = std::to_string(districts_.size() + 1);
    while (++seen[name] > 1) name += fmt::format(" ({})", seen[name]);
    districts_.push_back(placed(std::move(name), shape, *canvas));
  }
  if (std::ranges::all_of(districts_, [](const District& district) { return district.pixels.empty(); }))
    throw InputError(
        "forecast.districts: no shape in {} lies in the region ({}); check its projection, and that "
        "longitude comes first",
        file, bulletin.grid().bounds().describe());
}

/// Part by part, so that an islet counts though it holds no pixel's centre.
Districts::District Districts::placed(std::string name, const MapShape& shape, GDALDataset& canvas) const {
  const double step = bulletin_.grid().step();
  const Box reach = bulletin_.grid().bounds().widened(step / 2);
  District district{std::move(name)};
  double outside = 0;
  for (const auto& part : shape.parts) {
    const std::vector<uint32_t> pixels = pixels_of(*part, canvas);
    district.pixels.append_range(pixels);
    OGREnvelope bounds;
    part->getEnvelope(&bounds);
    if (lies_within({bounds.MaxY, bounds.MinY, bounds.MinX, bounds.MaxX}, reach)) continue;
    district.is_inside = false;
    const double area = part->getDimension() < 2 ? 0 : part->toPolygon()->get_Area();
    outside += std::max(area / (step * step) - static_cast<double>(pixels.size()), 0.0);
  }
  std::ranges::sort(district.pixels);
  district.pixels.erase(std::ranges::unique(district.pixels).begin(), district.pixels.end());
  district.size = std::max(static_cast<double>(district.pixels.size()) + outside, 1.0);
  return district;
}

Standing Districts::add(const Outlook& outlook) {
  Standing standing;
  const std::string notes(
      trim(fmt::format("{} {}", fmt::join(bulletin_.data_notes, " "), bulletin_.credit())));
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
      const bool is_whole = district.is_inside && share == 1;
      const char* status =
          warned > 0 ? "warning"
                     : (assessed == 0 ? "not assessed" : (is_whole ? "no warning" : "partly assessed"));
      table_.add({district.name, iso(bulletin_.run.start), iso(outlook.step.time),
                  std::to_string(outlook.lead_hours), csv_number(bulletin_.thresholds[level]), status,
                  rounded(share), rounded(warned / assessed), rounded(chances / assessed), rounded(highest),
                  outlook.calibration, outlook.flags, notes});
      if (bulletin_.thresholds[level] != bulletin_.headline) continue;
      if (warned > 0) standing.warned.push_back(district.name);
      if (warned == 0 && assessed > 0 && !is_whole) standing.partly_assessed.push_back(district.name);
      if (assessed == 0) standing.unassessed.push_back(district.name);
    }
  }
  return standing;
}

}  // namespace dart
