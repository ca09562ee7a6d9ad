#pragma once

#include "stages/report/sections.h"

namespace dart {

/// Single scenes, as maps.
class CaseStudies {
 public:
  /// The named times that are in the test split, the best model's best small event and worst miss, and a
  /// typical scene.
  CaseStudies(const Results& results, const std::vector<Time>& named);

  /// The samples, forecasts and calibrations that `add_to` reads.
  [[nodiscard]] std::vector<fs::path> inputs() const;

  void add_to(Document& document, const MapFrame& frame, int threads) const;

  [[nodiscard]] Time typical() const { return cases_.back().time; }

 private:
  struct Case {
    Time time;
    std::string title;
  };

  const Results& results_;
  std::vector<Case> cases_;
  std::vector<Time> not_tested_;
  std::vector<const Contender*> shown_;  ///< the best model, and the best DART
};

/// For the report's maps of the quantity, all on one scale.
Palette field_palette(const Results& results);

/// One model's forecast of a test scene.
struct SceneForecast {
  SceneForecast(const Results& results, const Contender& contender, Time time);

  /// The files that it is read from.
  static std::vector<fs::path> inputs(const Results& results, const Contender& contender, Time time);

  Array raw;  ///< (M, H, W)
  Array calibrated;
  std::vector<float>
      events;  ///< as `event_field` gives them, at the headline threshold, and missing where the forecast is
  std::vector<float> percents;  ///< an ensemble's probability of that
};

}  // namespace dart
