#pragma once

#include "common/dataset/dataset.h"
#include "common/figures/words.h"
#include "stages/report/score_sheet.h"

namespace dart {

/// A model, or those of a sweep that differ in their seed alone.
struct Contender {
  std::string label;
  ModelSettings settings;
  std::vector<ScoreSheet> seeds;
  double parameters = kUndefined;
  size_t members = 1;

  /// The mean over the seeds, with the mean of their intervals.
  [[nodiscard]] Value score(const Query& query) const;
  [[nodiscard]] std::vector<double> draws(const Query& query) const;

  [[nodiscard]] bool rests_on_one_seed() const {
    return seeds.size() == 1 && settings.arch != "mos" && settings.arch != "ridge" &&
           settings.arch != "bicubic";
  }

  /// The seed that stands for all in curves and maps. It is not chosen by its scores.
  [[nodiscard]] const ScoreSheet& first() const { return seeds.front(); }
};

/// The scored models of a study.
struct Results {
  Results(Stage& stage, const Thresholds& events, const std::vector<std::string>& models);

  /// One score less another, on the same bootstrap draws. The interval also holds the uncertainty from the
  /// seeds.
  [[nodiscard]] Value difference(const Contender& one, const Query& its, const Contender& other,
                                 const Query& others) const;
  [[nodiscard]] Value difference(const Contender& one, const Contender& other, const Query& query) const {
    return difference(one, query, other, query);
  }

  [[nodiscard]] Query at_headline(const std::string& metric, const std::string& variant = "calibrated",
                                  const std::string& reference = "") const {
    return {metric, headline, variant, reference};
  }

  /// The forecast that calls every pixel an event: its name in the scores, and in a sentence.
  [[nodiscard]] std::string every_pixel() const {
    return target.is_tbb() ? "every_pixel_cold" : "every_pixel_event";
  }
  [[nodiscard]] std::string every_pixel_label() const {
    return target.is_tbb() ? "every pixel cold" : "every pixel an event";
  }

  /// "at or below 220 K"
  [[nodiscard]] std::string event() const { return target.event(headline); }

  [[nodiscard]] const Contender& best() const { return contenders.front(); }

  /// The few whose curves are drawn.
  [[nodiscard]] std::span<const Contender> leaders() const {
    return std::span(contenders).first(std::min<size_t>(contenders.size(), 4));
  }

  Layout layout;
  VerifySettings verify;
  Target target;
  std::vector<double> thresholds;
  double headline = 0;
  Split split;
  Grid grid;
  std::vector<Contender> contenders;  ///< by calibrated CSI, the best first
  Bootstrap bootstrap{0, 0};
};

/// Whether an interval lies wholly above 0, or wholly below it.
inline bool is_gain(const Value& change) { return change.interval.low > 0; }
inline bool is_loss(const Value& change) { return change.interval.high < 0; }

}  // namespace dart
