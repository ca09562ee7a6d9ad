#pragma once

#include "common/forecast/ensemble.h"

namespace dart {

/// Forecasts one folder of samples with one of the study's models. The weights load only if some job is
/// stale.
class Predictor {
 public:
  Predictor(Stage& stage, std::string name, SampleFolder samples, const fs::path& grids);

  /// Scores and calibration are honest only on times that the model has not learnt from.
  void refuse_overlap(const Split& split) const;

  /// For bare arrays, whose channels only their values can vouch for.
  void refuse_strange_channels(Time time) const;

  /// If this sample has members, each of those gets a forecast, and an ensemble has at least as many.
  void expect_input_members(Time time);

  /// `extreme_part` may be empty.
  Job job(const std::string& folder, Time time, const fs::path& output, const fs::path& extreme_part = {});

  void run(std::vector<Job> jobs);

 private:
  [[nodiscard]] bool on_gpu() const;
  void prepare(std::span<const Job> jobs);
  void write(Time time, const fs::path& output, const fs::path& extreme_part, Outputs& out) const;

  Stage& stage_;
  std::string name_;
  SampleFolder samples_;
  SampleGrids grids_;
  EnsembleSettings settings_;
  Json pick_;                                 ///< from dart-tune; null without one
  std::map<std::string, Json> descriptions_;  ///< model.json of each model that it runs
  Job shared_;                                ///< the inputs and settings of every job

  std::optional<Ensemble> ensemble_;
  std::map<Time, Forecast> ready_;
  std::map<Time, std::exception_ptr> unreadable_;
};

}  // namespace dart
