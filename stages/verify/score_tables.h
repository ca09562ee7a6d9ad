#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/stage/job.h"
#include "stages/verify/scene_scores.h"

namespace dart {

/// One forecast's scores, scene by scene.
struct Series {
  std::string reference;  ///< empty for the forecast under test
  std::string variant;    ///< raw or calibrated
  std::vector<SceneScores> scenes;
};

struct Verification {
  VerifySettings settings;
  std::set<std::string> metrics;
  std::vector<std::string> notes;
  std::vector<std::string> scene_names;
  std::vector<Series> series;

  /// Adds the reference that needs only the observations.
  void add_every_pixel_cold();

  /// scores.csv, references.csv, scenes.csv and notes.txt.
  void write(const fs::path& folder, Outputs& out) const;

  /// The pooled scores at the headline threshold, for a terminal.
  [[nodiscard]] std::string summary() const;
};

/// From names between commas; all of them if there are none.
std::set<std::string> parse_metrics(const std::string& list);

}  // namespace dart
