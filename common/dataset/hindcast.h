#pragma once

#include <set>

#include "common/dataset/forecast_run.h"

namespace dart {

/// The starts in hindcasts/runs_SOURCE.txt; none if there is no such file.
std::set<Time> listed_hindcast_runs(const Study& study);

/// A forecast of a time that a model or its calibration has learnt from says nothing of its skill.
void refuse_learnt_time(Stage& stage, const std::string& name, Time time);

/// What a lead calibration was fitted to, which a later run must match.
std::string weather_model_of(const Study& study, const ForecastRun& run);

/// One step of one hindcast run that has an image.
struct HindcastScene {
  Time time;
  int lead_hours;
  int lead_day;
  fs::path prediction;
  fs::path observed;
  bool analyses;
  std::string weather_model;
};

/// The assessed steps of the runs that are listed, in order of time. Refuses any that the model has
/// learnt from, and runs of different weather models.
std::vector<HindcastScene> hindcast_scenes(Stage& stage, const std::string& name);

}  // namespace dart
