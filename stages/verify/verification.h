#pragma once

#include "common/stage/stage.h"
#include "stages/verify/series.h"

namespace dart {

/// Hands over each series' comparison of a scene, in the order of the series.
using Submit = std::function<void(const Comparison&)>;

/// Some series on the same scenes.
struct Verification {
  /// `read_observed` gives physical values, from which the scales are found.
  Verification(const VerifySettings& settings, const Thresholds& thresholds, MetricChoice choice,
               SceneList scenes, size_t members, const std::function<Array(size_t)>& read_observed,
               int threads);
  Verification(const Verification&) = delete;
  Verification& operator=(const Verification&) = delete;

  void add_forecast(const std::string& variant);

  /// A single forecast that needs no model, with its events and the scores of these families.
  void add_reference(const std::string& name, const std::string& variant,
                     const std::vector<Family (*)(const Scope&)>& families);

  /// Calls `compare` for each scene, from several threads. The reference that always says yes is added by
  /// itself.
  void run(const std::function<void(size_t scene, const Submit&)>& compare);

  /// Uncalibrated, for each physical threshold.
  [[nodiscard]] std::vector<EventRule> plain_rules() const;

  Scope scope;
  MetricChoice choice;
  SceneList scenes;
  int threads;
  std::vector<Series> series;
  std::vector<std::string> notes;
};

/// The settings that shape a job's scores.
Json scoring_settings(Stage& stage, const Thresholds& thresholds, const MetricChoice& choice);

/// (H, W) as (1, H, W).
Array as_members(Array forecast);

}  // namespace dart
