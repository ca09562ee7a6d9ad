#pragma once

#include <memory>
#include <optional>

#include "stages/verify/score_maps.h"
#include "stages/verify/tally.h"

namespace dart {

/// The scenes under test, in order.
struct SceneList {
  std::vector<std::string> names;
  std::vector<Time> times;  ///< empty if they have none
  std::vector<size_t> blocks;

  SceneList(std::vector<Time> times, size_t count, const VerifySettings& settings);

  [[nodiscard]] size_t block_count() const { return blocks.back() + 1; }
};

/// What one scene adds to a series.
struct SceneSums {
  std::vector<double> all;
  std::vector<double> paper;  ///< empty unless the paper's protocol keeps the scene
  Array probe;
  int64_t observed = 0;  ///< pixels that are not missing
};

/// The scores of one variant of a forecast, or of a reference, as scenes come in.
class Series {
 public:
  /// `reference` is empty for the forecast under test. `families` start with the events, and the errors if
  /// they are among them.
  Series(std::string reference, std::string variant, const Scope& scope, const std::vector<Family>& families,
         const MetricChoice& choice, const SceneList& scenes);

  /// Safe from any thread.
  [[nodiscard]] SceneSums measure(const Comparison& scene) const;

  /// In order of scene.
  void add(SceneSums sums);

  /// The share of the observed pixels at which the forecast has no value.
  [[nodiscard]] double uncovered() const {
    return observed_ == 0 ? 0 : 1 - static_cast<double>(compared_) / static_cast<double>(observed_);
  }

  struct Scene {
    std::vector<Contingency> tables;  ///< for each threshold
    double rmse = kUndefined;
    bool in_paper_cohort = false;
  };

  std::string reference;
  std::string variant;
  Tally all;
  Tally paper;  ///< the central crop of the scenes with 1% of events there
  std::map<std::pair<std::string, int>, Tally> strata;  ///< by month, hour and cover
  std::vector<Scene> scenes;
  std::unique_ptr<ScoreMaps> maps;

 private:
  void add_to_strata(Totals sums);
  void extend_path(Array probe);

  const Scope& scope_;
  const SceneList& list_;
  std::optional<Scorer> stratum_scorer_;
  std::vector<Array> path_;
  int64_t observed_ = 0;
  int64_t compared_ = 0;
};

}  // namespace dart
