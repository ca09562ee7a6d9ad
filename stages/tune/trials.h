#pragma once

#include "common/forecast/ensemble.h"
#include "common/scores/bootstrap.h"
#include "common/scores/ensemble.h"

namespace dart {

/// How one ensemble did on the validation scenes.
struct Trial {
  std::vector<double> crps;  ///< summed over the pixels of each weather episode
  SpreadAndError pixels;
  SpreadAndError scene_means;
};

/// Tries ensembles of some stored models on some validation scenes.
class Trials {
 public:
  Trials(Stage& stage, const std::string& name, const std::vector<Time>& train,
         const std::vector<Time>& scenes, int threads);

  /// With ten members, whatever the settings ask for.
  Trial run(EnsembleSettings settings);

  /// The root mean square of each cosine of the plain forecast's errors, on its `noise_scale`: (H, W).
  Array error_amplitudes();

  [[nodiscard]] const Ensemble& ensemble() const { return ensemble_; }
  [[nodiscard]] double crps(const Trial& trial) const;
  [[nodiscard]] double crpss(const Trial& trial) const;

  /// Of the CRPSS of one less that of the other, paired by episode.
  [[nodiscard]] Interval difference(const Trial& one, const Trial& other) const;

 private:
  /// Hands each scene's index, transformed forecast and physical observation to `use`, from several threads.
  void each_forecast(const EnsembleSettings& settings,
                     const std::function<void(size_t, const Array&, const Array&)>& use);

  SampleFolder samples_;
  SampleGrids grids_;
  std::vector<Time> times_;
  std::vector<size_t> blocks_;
  int seed_;
  int threads_;
  Ensemble ensemble_;
  double pixels_ = 0;
  std::vector<double> climatology_;  ///< its CRPS, like a trial's
};

}  // namespace dart
