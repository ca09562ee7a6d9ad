#pragma once

#include <set>

#include "common/dataset/forecast_run.h"

namespace dart {

/// What every product says of itself.
struct Bulletin {
  ForecastRun run;
  std::string model;
  size_t members = 1;
  Target target;
  std::vector<double> thresholds;  ///< the mildest first
  double headline = 0;
  fs::path quantile_map;                ///< one of those in use, for the scale of the maps
  std::optional<double> satellite;      ///< its longitude, if warnings are moved from its view to the ground
  std::vector<std::string> data_notes;  ///< such as that they are synthetic
  std::vector<std::string> notes;       ///< those, and remarks on the method
  std::set<std::string> credits;

  [[nodiscard]] const Grid& grid() const { return run.grids.target; }
  [[nodiscard]] std::string title() const {
    return fmt::format("{} from the {} run of {} UTC", model, run.source, iso(run.start).substr(0, 16));
  }
  [[nodiscard]] std::string remarks() const { return fmt::format("{}", fmt::join(notes, " ")); }
  [[nodiscard]] std::string credit() const { return fmt::format("{}", fmt::join(credits, " ")); }

  /// Of the quantity's variable and files. It is the quantity's own, unless a product has that for another
  /// use.
  [[nodiscard]] std::string field_name() const;
  [[nodiscard]] std::string first_member_title() const {
    return target.long_name() + (members > 1 ? ", first member" : "");
  }
  [[nodiscard]] std::string probability_title(double threshold) const;
};

/// One step, calibrated. Every value is missing where it is not assessed.
struct Outlook {
  ForecastStep step;
  int lead_hours = 0;
  std::string calibration;  ///< what it was fitted on
  std::string flags;        ///< the inputs that are far outside the training range

  Array members;        ///< (M, H, W), as it would be observed
  Array probabilities;  ///< (thresholds, H, W), likewise; empty for a single forecast
  Array ground_probabilities;
  Array ground_warnings;  ///< (thresholds, H, W): 1 or 0

  /// Cloud in view reaches a threshold, and all the ground under it is outside the region.
  bool warns_beyond_region = false;

  /// Whether any place is.
  [[nodiscard]] bool is_assessed() const;
  [[nodiscard]] std::string status() const { return is_assessed() ? "assessed" : "not assessed"; }
};

}  // namespace dart
