#pragma once

#include "common/dataset/model_card.h"

// A forecast run's folder. It has its own records, so that it can be copied or deleted whole.
namespace dart {

struct ForecastStep {
  Time time;
  bool assessed = true;  ///< false where the gate found no river
};

/// forecasts/RUN/run.json, and where the run's files lie.
struct ForecastRun {
  fs::path folder;
  Time start;
  std::string source;
  size_t members = 1;  ///< of the weather model
  bool gated = false;
  std::vector<ForecastStep> steps;
  SampleGrids grids;
  std::vector<std::string> notes;
  bool analyses = false;  ///< its fields name no run, so they may be no forecast
  std::string producer;   ///< the weather model, as the user's files name it

  /// A run to be fetched, in a folder that no other weather model has.
  static ForecastRun claim(Stage& stage, Time start, const std::string& producer);

  /// The run that --run names, or for `latest` the one that dart-nwp found last.
  static ForecastRun open(const Study& study, const std::string& run);
  static ForecastRun read(const fs::path& folder);
  static fs::path folder_of(const Study& study, Time start);
  static fs::path latest_file(const Study& study);

  [[nodiscard]] Json json() const;
  [[nodiscard]] int lead_hours(Time time) const {
    return static_cast<int>((time - start) / std::chrono::hours{1});
  }

  /// Leads of up to 24 hours are day 1.
  [[nodiscard]] int lead_day(Time time) const { return std::max(lead_hours(time) + 23, 24) / 24; }

  [[nodiscard]] fs::path description() const { return folder / "run.json"; }
  [[nodiscard]] fs::path fields(Time time) const { return folder / "fields" / (stamp(time) + ".nc"); }
  [[nodiscard]] fs::path member_fields(Time time) const {
    return folder / "fields" / (stamp(time) + "_members.nc");
  }
  [[nodiscard]] SampleFolder samples() const { return Layout{folder}.samples(); }
  [[nodiscard]] fs::path prediction(const std::string& name, Time time) const {
    return Layout{folder}.prediction(name, "forecast", time);
  }
  [[nodiscard]] fs::path products(const std::string& name) const { return folder / "products" / name; }
};

/// Nothing for `latest`.
std::optional<Time> parse_run(const std::string& run);

}  // namespace dart
