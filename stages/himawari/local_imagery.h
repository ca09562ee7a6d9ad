#pragma once

#include <map>
#include <optional>
#include <vector>

#include "stages/himawari/gridded_imagery.h"
#include "stages/himawari/hsd_sampler.h"

namespace dart {

/// The user's files for one time.
struct LocalImage {
  std::vector<fs::path> files;
  bool whole = true;  ///< false if a segment that the region needs is not among them
  bool gridded = false;

  /// Gives nothing if the image does not reach the region.
  using Reader = std::function<std::optional<Scene>(int threads)>;

  /// The time's images in order of preference, each with a reader for every copy of it.
  std::vector<std::vector<Reader>> choices;

  /// The first image with at most `max_missing` of its pixels missing, or else the fullest. Refuses copies
  /// that disagree.
  [[nodiscard]] std::optional<Scene> read(double max_missing, int threads) const;
};

/// The imagery in himawari.path, by time.
class LocalImagery {
 public:
  LocalImagery(const fs::path& workdir, const HimawariSettings& settings, Grid grid, HsdSampler& sampler);

  /// HSD comes before gridded files, and the full disk before the Japan and target areas.
  [[nodiscard]] std::optional<LocalImage> find(Time time) const;

  /// The span of times, for a message.
  [[nodiscard]] std::string describe() const;

 private:
  struct Scan {
    HsdName name;
    std::map<int, std::vector<fs::path>> segments;
  };

  void add_hsd(const HsdName& name, const fs::path& file);
  [[nodiscard]] LocalImage image_of(const Scan& scan) const;

  int band_;
  Grid grid_;
  HsdSampler& sampler_;
  std::map<Time, std::map<std::string, Scan>> scans_;  ///< by slot, then in order of preference
  std::map<Time, std::vector<Field>> gridded_;
};

}  // namespace dart
