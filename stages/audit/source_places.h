#pragma once

#include <map>
#include <set>
#include <string>

#include "common/settings/study.h"

namespace dart {

/// Where a study's files lie now. Records name those outside their folder by absolute paths, which in a copy
/// of the study still lead to the original.
class SourcePlaces {
 public:
  /// Takes every path as it is recorded.
  SourcePlaces() = default;

  /// `config` is the file that `study` was read from.
  SourcePlaces(const Study& study, const fs::path& config);

  /// By the settings that lie in a folder above `workdir` and name it, if there are any.
  static SourcePlaces around(const fs::path& workdir);

  /// Notes each folder that a setting named in these stored settings, and whose `recorded` files lie in the
  /// folder that it names now.
  void follow_renamed_folders(const Json& stored, const std::set<fs::path>& recorded);

  /// The file of this study that stands where the recorded one stood in its own.
  [[nodiscard]] fs::path locate(const fs::path& recorded) const;

  /// The same for each path in stored settings.
  [[nodiscard]] Json relocated(Json settings) const;

 private:
  fs::path base_;                           ///< the folder of the settings
  std::map<std::string, fs::path> places_;  ///< each path in them, without its pattern, by its setting
  std::map<fs::path, fs::path> renamed_;    ///< the present place of each former one
};

}  // namespace dart
