#include "common/vector/shapes.h"

#include <cpl_json.h>
#include <gdal_priv.h>
#include <ogrsf_frmts.h>

#include <array>
#include <set>

#include "common/core/json.h"
#include "common/core/text.h"

namespace dart {
namespace {

/// Formats that hold their own shapes; others, such as VRT, can name files and addresses to open.
constexpr std::array<const char*, 8> kDrivers{"GeoJSON", "TopoJSON", "ESRI Shapefile", "GPKG",
                                              "KML",     "LIBKML",   "FlatGeobuf",     nullptr};

/// Where a GeoPackage that is open elsewhere keeps its latest edits.
fs::path write_ahead_log(const fs::path& path) { return path.string() + "-wal"; }

bool has_pending_edits(const fs::path& path) {
  return fs::exists(write_ahead_log(path)) && !fs::is_empty(write_ahead_log(path));
}

/// For each of GeoJSON's `features`, its number of vertices, and 0 for each of TopoJSON's `geometries`.
/// Nothing for JSON that is not strict.
std::optional<std::vector<size_t>> listed_vertices(const std::string& text) {
  using enum Json::parse_event_t;
  std::vector<size_t> counts;
  std::array<std::string, 4> keys;  // by depth
  bool in_coordinates = false;
  const auto tally = [&, last = key](int depth, Json::parse_event_t event, const Json& parsed) mutable {
    if (event == key) {
      if (depth < std::ssize(keys)) keys.at(depth) = parsed.get<std::string>();
      in_coordinates = depth > 3 && keys[1] == "features" && keys[3] == "geometry" && parsed == "coordinates";
    }
    if ((event == object_start || event == value) &&
        ((depth == 2 && keys[1] == "features") ||
         (depth == 4 && keys[1] == "objects" && keys[3] == "geometries")))
      counts.push_back(0);
    if (in_coordinates && depth > 3 && !counts.empty() && event == array_end && last == value)
      ++counts.back();
    last = event;
    return event == key || event == object_start || event == array_start;  // so that nothing is kept
  };
  return Json::parse(text, tally, false).is_discarded() ? std::nullopt : std::optional(counts);
}

struct VertexCounter : OGRDefaultConstGeometryVisitor {
  using OGRDefaultConstGeometryVisitor::visit;
  void visit(const OGRPoint* /*point*/) override { ++count; }
  size_t count = 0;
};

/// A vector file as GDAL opens it, which leaves the user's folder as it is.
class VectorFile {
 public:
  VectorFile(const fs::path& path, std::string_view setting)
      : path_(path),
        setting_(setting),
        name_((lower(path.extension().string()) == ".zip" ? "/vsizip/" : "") + path.string()) {
    if (!fs::exists(path)) throw InputError("{}: {} does not exist", setting, path);
    GDALAllRegister();
    if (GDALDriverH driver = GDALIdentifyDriverEx(name_.c_str(), GDAL_OF_VECTOR, kDrivers.data(), nullptr))
      format_ = GDALGetDriverShortName(driver);
  }

  std::vector<fs::path> files() {
    std::set<fs::path> files{path_};
    if (format_ == "GPKG" && has_pending_edits(path_)) files.insert(write_ahead_log(path_));
    if (format_ == "ESRI Shapefile") {
      for (const char* file : CPLStringList(open()->GetFileList())) files.insert(file);
    }
    std::erase_if(files, [](const fs::path& file) { return !fs::is_regular_file(file); });
    return {files.begin(), files.end()};
  }

  std::vector<MapShape> shapes() {
    if (format_ == "GPKG" && has_pending_edits(path_)) {
      // GDAL would merge the log into the file.
      name_ = scratch() / path_.filename();
      fs::copy_file(path_, name_);
      fs::copy_file(write_ahead_log(path_), write_ahead_log(name_));
    }
    std::vector<MapShape> shapes = features();
    if (format_.ends_with("JSON")) complete(shapes);
    return shapes;
  }

 private:
  const fs::path& scratch() { return (scratch_ ? *scratch_ : scratch_.emplace()).path(); }

  [[nodiscard]] GDALDatasetUniquePtr open() const {
    const std::array<const char*, 2> options{format_ == "GPKG" && !scratch_ ? "IMMUTABLE=YES" : nullptr,
                                             nullptr};
    GDALDatasetUniquePtr file(GDALDataset::Open(name_.c_str(), GDAL_OF_VECTOR | GDAL_OF_VERBOSE_ERROR,
                                                kDrivers.data(), options.data()));
    if (!file) {
      throw InputError("{}: {} is not a GeoJSON, Shapefile, GeoPackage or KML file ({})", setting_, path_,
                       CPLGetLastErrorMsg());
    }
    return file;
  }

  /// GDAL passes over the features that it does not recognise, and the parts that it cannot parse.
  void complete(std::vector<MapShape>& shapes) {
    const std::string text = content();
    auto listed = listed_vertices(text);
    if (format_ == "GeoJSON" && (!listed || listed->size() > shapes.size())) {
      const size_t count = mend_types(text);
      if (count > shapes.size()) shapes = features();
      if (!listed) listed.emplace(count);
    }
    if (!listed) return;
    if (listed->size() > shapes.size()) {
      throw InputError("{}: only {} of the {} features of {} can be read; mend or remove the others",
                       setting_, shapes.size(), listed->size(), path_);
    }
    for (size_t index = 0; index < listed->size(); ++index) {
      if (shapes[index].stored_vertices < (*listed)[index])
        refuse(index + 1, "a part of its shape is broken");
    }
  }

  [[nodiscard]] std::string content() const {
    GByte* bytes = nullptr;
    vsi_l_offset size = 0;
    if (VSIIngestFile(nullptr, name_.c_str(), &bytes, &size, -1) == 0)
      throw InputError("{}: cannot read {} ({})", setting_, path_, CPLGetLastErrorMsg());
    const std::unique_ptr<GByte, VSIFreeReleaser> owner(bytes);
    const std::string_view text(reinterpret_cast<const char*>(bytes), size);
    return std::string(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  }

  /// Goes on with a copy in which every feature has its type. Returns how many there are.
  size_t mend_types(const std::string& text) {
    CPLJSONDocument document;
    if (!document.LoadMemory(text))
      throw InputError("{}: {} is not valid JSON ({})", setting_, path_, CPLGetLastErrorMsg());
    CPLJSONArray features = document.GetRoot().GetArray("features");
    if (!features.IsValid()) return 0;
    for (CPLJSONObject feature : features) {
      if (feature.GetType() == CPLJSONObject::Type::Object) feature.Set("type", "Feature");
    }
    name_ = scratch() / "mended.geojson";
    if (!document.Save(name_)) throw Error("cannot write {}: {}", name_, CPLGetLastErrorMsg());
    return features.Size();
  }

  [[nodiscard]] std::vector<MapShape> features() const {
    OGRSpatialReference degrees;
    degrees.SetWellKnownGeogCS("CRS84");
    degrees.SetAxisMappingStrategy(OAMS_TRADITIONAL_GIS_ORDER);
    const GDALDatasetUniquePtr file = open();
    std::vector<MapShape> shapes;
    for (OGRLayer* layer : file->GetLayers()) {
      if (layer->GetGeomType() == wkbNone) continue;  // a plain table
      const OGRSpatialReference* system = layer->GetSpatialRef();
      // A GeoPackage's way to name none.
      if (system != nullptr && (system->IsLocal() != 0 || STARTS_WITH_CI(system->GetName(), "Undefined")))
        system = nullptr;
      const std::unique_ptr<OGRCoordinateTransformation> to_degrees(
          system == nullptr ? nullptr : OGRCreateCoordinateTransformation(system, &degrees));
      if (system != nullptr && !to_degrees) {
        throw InputError("{}: the shapes in {} do not convert to degrees ({})", setting_, path_,
                         CPLGetLastErrorMsg());
      }
      for (size_t number = 1;; ++number) {
        CPLErrorReset();
        const OGRFeatureUniquePtr feature(layer->GetNextFeature());
        if (CPLGetLastErrorType() == CE_Failure) refuse(number, CPLGetLastErrorMsg());
        if (!feature) break;
        shapes.push_back(shape_of(*feature, number, to_degrees.get()));
        shapes.back().layer = layer->GetName();
      }
    }
    return shapes;
  }

  MapShape shape_of(const OGRFeature& feature, size_t number, OGRCoordinateTransformation* to_degrees) const {
    const OGRGeometry* stored = feature.GetGeometryRef();
    if (stored == nullptr || stored->IsEmpty() != 0) refuse(number, "it has no shape");
    OGREnvelope bounds;
    stored->getEnvelope(&bounds);
    if ((to_degrees == nullptr || to_degrees->GetSourceCS()->IsGeographic() != 0) &&
        std::max(-bounds.MinY, bounds.MaxY) > 90.001) {
      throw InputError(
          "{}: {} is not in longitude and latitude, and names no projection; save it with one, or check that "
          "longitude comes first",
          setting_, path_);
    }
    MapShape shape{parts_in_degrees(*stored, to_degrees)};
    if (shape.parts.empty()) refuse(number, "its shape does not convert to degrees");
    VertexCounter vertices;
    stored->accept(&vertices);
    shape.stored_vertices = vertices.count;
    for (int field = 0; field < feature.GetFieldCount(); ++field)
      shape.attributes[feature.GetFieldDefnRef(field)->GetNameRef()] = feature.GetFieldAsString(field);
    return shape;
  }

  [[noreturn]] void refuse(size_t number, std::string_view reason) const {
    throw InputError("{}: feature {} of {} cannot be read ({}); mend or remove it", setting_, number, path_,
                     excerpt(reason, 200));
  }

  CPLErrorStateBackuper quiet_{CPLQuietErrorHandler};
  fs::path path_;
  std::string_view setting_;
  std::string name_;  ///< what GDAL opens
  std::string format_;
  std::optional<TemporaryFolder> scratch_;
};

}  // namespace

std::vector<MapShape> read_shapes(const fs::path& path, std::string_view setting) {
  return VectorFile(path, setting).shapes();
}

std::vector<fs::path> files_of_shapes(const fs::path& path, std::string_view setting) {
  return VectorFile(path, setting).files();
}

}  // namespace dart
