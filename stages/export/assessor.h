#pragma once

#include "common/scores/calibration.h"
#include "stages/export/outlook.h"
#include "stages/export/parallax.h"

namespace dart {

/// Turns one model's raw forecasts of a run into outlooks.
class Assessor {
 public:
  /// Takes the hindcast's calibration for each day that has one, and the study's for the others.
  Assessor(Stage& stage, const ForecastRun& run, const std::string& name);

  [[nodiscard]] const Bulletin& bulletin() const { return bulletin_; }
  [[nodiscard]] const std::vector<fs::path>& inputs() const { return inputs_; }

  /// Once, before any `assess`.
  void prepare(int threads);

  /// Safe from any thread.
  [[nodiscard]] Outlook assess(const ForecastStep& step) const;

  /// Says why steps that passed the gate have no assessed place.
  [[noreturn]] void refuse_empty_forecast() const;

 private:
  struct Fitted {
    Calibration calibration;
    std::string basis;
  };

  Fitted read_fitted(const Layout& layout, const std::string& folder, std::string basis);
  void choose_calibrations(Stage& stage);
  void note_ceilings();
  [[nodiscard]] std::string strange_inputs(Time time) const;
  [[nodiscard]] double warning_level(double threshold) const;
  void to_ground(size_t level, std::span<const float> seen, std::span<float> ground) const;

  const ForecastSettings& settings_;
  Bulletin bulletin_;
  std::vector<ModelCard> cards_;
  std::vector<fs::path> inputs_;
  std::map<int, Fitted> by_day_;
  std::vector<std::optional<Parallax>> parallaxes_;  ///< for each threshold, if warnings are moved
};

}  // namespace dart
