#include "stages/himawari/local_imagery.h"

#include <deque>
#include <set>

#include "common/netcdf/netcdf_file.h"
#include "common/stage/ownership.h"

namespace dart {
namespace {

constexpr std::chrono::minutes kScanLength{10};
constexpr int kLargestShiftLines = 16;  // of a navigation correction
constexpr double kSameKelvin = 0.05;

/// From its name or, for a renamed file, from the name that its header holds.
std::optional<HsdName> identify_hsd(const fs::path& file) {
  if (auto name = parse_hsd_name(file.filename())) return name;
  const std::string extension = file.extension();
  if (extension == ".part" || extension == ".crdownload" || extension == ".tmp") return std::nullopt;
  const MappedFile mapped(file);
  if (!starts_like_bzip2(mapped.bytes()) && !starts_like_hsd(mapped.bytes())) return std::nullopt;
  return parse_hsd_name(HsdFile(mapped.bytes(), file).header().file_name);
}

std::optional<Scene> read_copies(const std::vector<LocalImage::Reader>& copies,
                                 const std::vector<fs::path>& files, int threads) {
  std::optional<Scene> scene = copies.front()(threads);
  for (size_t copy = 1; copy < copies.size(); ++copy) {
    std::optional<Scene> other = copies[copy](threads);
    if (!scene || is_all_missing(scene->map.values)) {
      scene = std::move(other);
    } else if (const double gap = other ? largest_difference(scene->map.values, other->map.values) : 0;
               gap > kSameKelvin) {
      throw InputError("{} disagree about {}, by up to {:.2f} K; keep one copy", fmt::join(files, " and "),
                       iso(scene->time), gap);
    }
  }
  return scene;
}

/// GPM's merged IR has no bands, and must not pass for water vapour.
std::string remarks_on(const FieldSource& source, int band) {
  if (source.variable != "Tb" || band == 13 || band == 14) return source.comment;
  return fmt::format("The imagery is merged infrared, a window channel, and stands in for band {}.\n{}", band,
                     source.comment);
}

}  // namespace

std::optional<Scene> LocalImage::read(double max_missing, int threads) const {
  std::optional<Scene> best;
  for (const std::vector<Reader>& copies : choices) {
    std::optional<Scene> scene = read_copies(copies, files, threads);
    if (scene && (!best || scene->missing_share() < best->missing_share())) best = std::move(scene);
    if (best && best->missing_share() <= max_missing) break;
  }
  return best;
}

LocalImagery::LocalImagery(const fs::path& workdir, const HimawariSettings& settings, Grid grid,
                           HsdSampler& sampler)
    : band_(settings.band), grid_(std::move(grid)), sampler_(sampler) {
  if (!settings.uses("files")) return;
  std::string unused = "the folder is empty";
  for (const fs::path& file : find_sources(workdir, settings.path, "himawari.path")) {
    if (const auto name = identify_hsd(file)) {
      if (name->band == band_) add_hsd(*name, file);
      unused = fmt::format("{} holds band {}; set himawari.band, from 7 to 16, or give other files", file,
                           name->band);
    } else if (has_netcdf_name(file) || is_netcdf(file_start(file))) {
      for (Field& field : scan_gridded_imagery(file, settings, grid_.bounds())) {
        gridded_[field.key.time.value_or(Time{})].push_back(std::move(field));
      }
      unused = fmt::format("{} has no variable for it; check himawari.band, or name one in himawari.variable",
                           file);
    } else if (unused.starts_with("the folder")) {
      unused = fmt::format("{} is neither Himawari Standard Data nor NetCDF", file);
    }
  }
  if (scans_.empty() && gridded_.empty() && !settings.uses("noaa")) {
    throw InputError("himawari.path has no image of band {}: {}", band_, unused);
  }
}

void LocalImagery::add_hsd(const HsdName& name, const fs::path& file) {
  // "fldk", "jp01" and "r301" sort in the order of their size, and then of their scans.
  const std::string rank =
      fmt::format("{} {} {} {}", name.area, name.satellite != likely_satellite(name.slot), name.satellite,
                  name.segment_count);
  Scan& scan = scans_[name.slot][rank];
  scan.name = name;
  scan.segments[name.segment].push_back(file);
}

LocalImage LocalImagery::image_of(const Scan& scan) const {
  LocalImage image{.choices = {{}}};
  for (const int number : sampler_.segments(scan.name.segment_count))
    image.whole &= scan.segments.contains(number);
  std::map<int, std::vector<fs::path>> near;
  size_t copies = 1;
  for (const int number : sampler_.segments(scan.name.segment_count, kLargestShiftLines)) {
    if (!scan.segments.contains(number)) continue;
    const auto& files = near[number] = scan.segments.at(number);
    image.files.insert(image.files.end(), files.begin(), files.end());
    copies = std::max(copies, files.size());
  }
  for (size_t copy = 0; copy < copies; ++copy) {
    image.choices.back().emplace_back([this, &scan, near, copy](int threads) {
      std::deque<MappedFile> mapped;
      const auto open = [&](int number) {
        if (!near.contains(number)) {
          throw BadImage(
              "the region needs segment {} of {} for {}, and it is not beside {}; add it, or set "
              "himawari.source: [files, noaa]",
              number, scan.name.segment_count, iso(scan.name.slot), scan.segments.begin()->second.front());
        }
        const fs::path& file = near.at(number)[copy % near.at(number).size()];
        return std::make_unique<HsdFile>(mapped.emplace_back(file).bytes(), file);
      };
      return sampler_.sample(scan.name, open, threads);
    });
  }
  return image;
}

std::optional<LocalImage> LocalImagery::find(Time time) const {
  if (const auto slot = scans_.find(time); slot != scans_.end()) {
    const Scan& first = slot->second.begin()->second;
    LocalImage all;
    for (const auto& [rank, scan] : slot->second) {
      // A smaller area must not hide that a segment of the best one is missing.
      if (scan.name.area != first.name.area && all.choices.empty()) break;
      const LocalImage image = image_of(scan);
      if (!image.whole) continue;
      all.files.insert(all.files.end(), image.files.begin(), image.files.end());
      all.choices.push_back(image.choices.front());
    }
    return all.choices.empty() ? image_of(first) : all;
  }
  // A gridded file's time is that of its first line, which comes some minutes into the slot.
  const auto found = gridded_.lower_bound(time);
  if (found == gridded_.end() || found->first >= time + kScanLength) return std::nullopt;
  LocalImage image{.gridded = true, .choices = {{}}};
  for (const Field& field : found->second) {
    image.files.push_back(field.source->file);
    image.choices.back().emplace_back([this, &field, time](int /*threads*/) {
      Scene scene{
          grid_, time, band_, "", remarks_on(*field.source, band_), sample_gridded_imagery(field, grid_)};
      scene.satellite_longitude = field.source->satellite_longitude;
      scene.producer = field.source->producer;
      return scene;
    });
  }
  return image;
}

std::string LocalImagery::describe() const {
  std::set<Time> times;
  for (const auto& entry : scans_) times.insert(entry.first);
  for (const auto& entry : gridded_) times.insert(entry.first);
  if (times.empty()) return "no times";
  return fmt::format("{} times, from {} to {}", times.size(), iso(*times.begin()), iso(*times.rbegin()));
}

}  // namespace dart
