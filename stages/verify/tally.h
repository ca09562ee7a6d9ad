#pragma once

#include "stages/verify/scorer.h"

namespace dart {

struct Estimate : Score {
  Interval interval;
  std::vector<double> draws;  ///< kept for scores, not for curves
};

/// The sums of some scenes, by block of the bootstrap. Its memory depends on neither their number nor their
/// pixels.
class Tally {
 public:
  /// In a mean over scenes, the paper's protocol counts an undefined event score as 0. Otherwise such a scene
  /// is left out.
  Tally(Scorer scorer, size_t blocks, bool undefined_is_zero = false);

  [[nodiscard]] const Scorer& scorer() const { return scorer_; }
  [[nodiscard]] size_t scenes() const { return scenes_; }

  void add(size_t block, Totals scene);
  void add_path(size_t block, std::span<const Array> probes);

  /// The scores and curves of all the sums together.
  [[nodiscard]] std::vector<Estimate> pooled(const Bootstrap& bootstrap) const;

  /// The mean of the scenes' own scores.
  [[nodiscard]] std::vector<Estimate> scene_means(const Bootstrap& bootstrap) const;

 private:
  Scorer scorer_;
  bool undefined_is_zero_;
  Scores kinds_;  ///< of its scores, without the curves
  size_t scenes_ = 0;
  std::vector<double> sums_;          ///< (blocks, the scorer's size)
  std::vector<double> scene_scores_;  ///< (blocks, kinds, sum and count)
};

}  // namespace dart
