#include "stages/export/assessor.h"

#include <cmath>
#include <set>

#include "common/core/parallel.h"
#include "common/dataset/attribution.h"
#include "common/dataset/hindcast.h"
#include "common/dataset/provenance.h"
#include "common/dataset/stored_model.h"
#include "common/dataset/thresholds.h"
#include "common/scores/ensemble.h"
#include "common/settings/prerequisites.h"

namespace dart {
namespace {

/// The most severe value that a forecast can take once it is calibrated, if that falls short of `level`.
std::optional<double> ceiling_short_of(double level, const Calibration& calibration) {
  const Target& target = calibration.map.target();
  const float ceiling = calibration.map.apply(target.physical(Array({1}, -INFINITY)).values).front();
  return target.oriented(ceiling) > static_cast<float>(target.oriented(level))
             ? std::optional<double>(ceiling)
             : std::nullopt;
}

}  // namespace

Assessor::Assessor(Stage& stage, const ForecastRun& run, const std::string& name)
    : settings_(stage.study().forecast), bulletin_{run, name}, inputs_{run.description()} {
  check_forecast(stage, name, run);
  const Study& study = stage.study();
  const Layout layout = stage.layout();
  const auto [target, thresholds, headline] = read_thresholds(stage, name);
  bulletin_.target = target;
  bulletin_.thresholds = thresholds;
  std::ranges::sort(bulletin_.thresholds, std::greater(),
                    [&](double value) { return target.oriented(value); });
  bulletin_.headline = headline;
  const Attribution attribution = stored_attribution(stage, name);
  if (target.is_tbb())
    bulletin_.satellite =
        settings_.satellite_longitude.or_else([&] { return attribution.satellite_longitude; });
  bulletin_.credits = attribution.credits;
  const bool is_open_data = settings_.source != "files" && settings_.source != "era5";
  bulletin_.credits.insert(credit_for(is_open_data ? "ECMWF" : run.producer, run.analyses));
  bulletin_.credits.erase("");
  std::set<std::string> notes(run.notes.begin(), run.notes.end());
  for (const std::string& note : model_notes(stage, name)) notes.insert(note);
  for (const std::string& source : study.sources_of(name))
    cards_.push_back(read_json(inputs_.emplace_back(layout.model(source))));
  bulletin_.notes = bulletin_.data_notes = {notes.begin(), notes.end()};
  for (const auto& [time, assessed] : run.steps) {
    if (!assessed) continue;
    if (!fs::exists(run.prediction(name, time)))
      throw MissingArtifact("{} does not exist yet; run dart-predict --run first, or dart-run forecast",
                            run.prediction(name, time));
    inputs_.insert(inputs_.end(), {run.prediction(name, time), run.samples().coarse(time)});
    bulletin_.members = count_members(run.prediction(name, time));
  }
  choose_calibrations(stage);
  note_ceilings();
  if (study.models.at(name).ensemble.input_noise > 0 && run.members == 1)
    bulletin_.notes.emplace_back("Smooth noise stands in for an ensemble of inputs.");
  if (run.gated)
    bulletin_.notes.emplace_back(
        "The model is valid in atmospheric rivers only. Other steps are not assessed, which does not mean no "
        "risk.");
  if (!run.gated && is_trained_on_rivers(stage, name))
    bulletin_.notes.emplace_back(
        "The model was trained on chosen events only, and the gate is off: it may not hold in other "
        "weather.");
  const auto learnt = learnt_time_of_day(stage, name);
  if (learnt && std::ranges::any_of(run.steps, [&](const ForecastStep& step) {
        return step.time.time_since_epoch() % std::chrono::days{1} != *learnt;
      })) {
    bulletin_.notes.push_back(fmt::format(
        "The model learnt from the weather at {} UTC only, so steps at other times of day are less sure.",
        iso(Time(*learnt)).substr(11, 5)));
  }
  if (settings_.warning_margin_k != 0)
    bulletin_.notes.push_back(fmt::format(
        "Warnings are given from {} {} each threshold.", target.amount(std::abs(settings_.warning_margin_k)),
        target.oriented(settings_.warning_margin_k) > 0 ? "above" : "below"));
}

Assessor::Fitted Assessor::read_fitted(const Layout& layout, const std::string& folder, std::string basis) {
  inputs_.push_back(require_artifact(layout.root, layout.quantile_map(folder)));
  if (fs::exists(layout.ensemble_calibration(folder))) inputs_.push_back(layout.ensemble_calibration(folder));
  bulletin_.quantile_map = layout.quantile_map(folder);
  return {
      Calibration::read(layout.quantile_map(folder), layout.ensemble_calibration(folder), bulletin_.target),
      std::move(basis)};
}

void Assessor::choose_calibrations(Stage& stage) {
  constexpr double kMostInflation = 2;
  const Layout layout = stage.layout();
  const ForecastRun& run = bulletin_.run;
  const std::string& name = bulletin_.model;
  const std::string fingerprint = model_fingerprint(stage.study(), name);
  const std::string weather_model = weather_model_of(stage.study(), run);
  std::vector<int> unfitted;
  for (const auto& [time, assessed] : run.steps) {
    const int day = run.lead_day(time);
    if (!assessed || by_day_.contains(day)) continue;
    const std::string folder = lead_calibration(name, run.source, day);
    const Json fit =
        fs::exists(layout.lead_fit(folder)) ? read_json(layout.lead_fit(folder)) : Json::object();
    if (fit.value("model", "") == fingerprint && fit.at("members") == bulletin_.members &&
        fit.at("analyses") == run.analyses && fit.value("weather_model", weather_model) == weather_model) {
      if (run.analyses) unfitted.push_back(day);
      inputs_.push_back(layout.lead_fit(folder));
      by_day_.emplace(day, read_fitted(layout, folder,
                                       fmt::format("{} hindcast scenes of day {}{}", fit.at("scenes").dump(),
                                                   day, run.analyses ? ", from reanalysis only" : "")));
      continue;
    }
    const Fitted& fitted = by_day_.emplace(day, read_fitted(layout, name, "reanalysis only")).first->second;
    if (!stage.study().models.at(name).ensemble.kind.empty() && fitted.calibration.rules.empty())
      throw MissingArtifact("{} does not exist; run dart-calibrate first", layout.ensemble_calibration(name));
    if (run.members > 1 && fitted.calibration.inflation.pattern > kMostInflation) {
      throw InputError(
          "the calibration of '{}' widens its spread {:.1f} times, and would do so to the weather model's "
          "too; run dart-run hindcast, or use the plain model",
          name, fitted.calibration.inflation.pattern);
    }
    unfitted.push_back(day);
  }
  if (unfitted.empty()) return;
  bulletin_.notes.push_back(fmt::format(
      "Calibrated on reanalysis only{}: it takes the weather forecast to be right, so it is too sure, the "
      "more so at long leads.",
      unfitted.size() == by_day_.size() ? "" : fmt::format(" on days {}", fmt::join(unfitted, ", "))));
}

void Assessor::note_ceilings() {
  const Target& target = bulletin_.target;
  for (const double threshold : bulletin_.thresholds) {
    std::set<double> ceilings;
    for (const auto& [day, fitted] : by_day_) {
      if (const auto ceiling = ceiling_short_of(warning_level(threshold), fitted.calibration))
        ceilings.insert(*ceiling);
    }
    if (ceilings.empty()) continue;
    bulletin_.notes.push_back(fmt::format(
        "The calibrated forecast cannot pass {}, so it cannot warn of {}: where it gets that far, that is "
        "not "
        "assessed.",
        target.amount(target.above ? *ceilings.begin() : *ceilings.rbegin()), target.amount(threshold)));
  }
}

void Assessor::prepare(int threads) {
  if (!bulletin_.satellite) return;
  parallaxes_.resize(bulletin_.thresholds.size());
  parallel_for(parallaxes_.size(), threads, [&](size_t level) {
    parallaxes_[level].emplace(bulletin_.grid(), *bulletin_.satellite, bulletin_.thresholds[level]);
  });
}

void Assessor::refuse_empty_forecast() const {
  const auto is_blind = [](const std::optional<Parallax>& parallax) { return !parallax->sees_any(); };
  if (!bulletin_.satellite || !std::ranges::all_of(parallaxes_, is_blind)) {
    throw InputError(
        "nothing could be assessed: '{}' gives no value that its calibration covers, anywhere in the region",
        bulletin_.model);
  }
  throw InputError(
      "nothing could be assessed: a satellite at longitude {:g} does not see the clouds over the region ({}) "
      "within it; {}",
      *bulletin_.satellite, bulletin_.grid().bounds().describe(),
      settings_.satellite_longitude ? "correct forecast.satellite_longitude, or leave it to the imagery"
                                    : "train on a wider region, or correct the position with "
                                      "forecast.satellite_longitude");
}

void Assessor::to_ground(size_t level, std::span<const float> seen, std::span<float> ground) const {
  if (bulletin_.satellite) {
    parallaxes_[level]->to_ground(seen, ground);
  } else {
    std::ranges::copy(seen, ground.begin());
  }
}

/// The margin stops short of the calm end of the range, or a dry day would be warned of.
double Assessor::warning_level(double threshold) const {
  const Target& target = bulletin_.target;
  const double level = target.oriented(threshold);
  const double nearly_calm =
      std::nextafter(static_cast<float>(target.oriented(target.calm_end())), -INFINITY);
  return target.oriented(std::min(level + settings_.warning_margin_k, std::max(level, nearly_calm)));
}

/// Single storms reach far into the tails in training too, so it takes a shift of the whole field, or a large
/// part of it.
std::string Assessor::strange_inputs(Time time) const {
  constexpr double kMostMeanDeviations = 4;
  constexpr double kFarDeviations = 6;
  constexpr double kMostFarShare = 0.1;
  const SampleGrids& grids = bulletin_.run.grids;
  std::set<std::string> strange;
  for (const ModelCard& card : cards_) {
    const Array inputs = read_inputs(bulletin_.run.samples().coarse(time), grids.coarse_shape(),
                                     find_inputs(bulletin_.model, card.inputs, grids.channels));
    for (size_t input = 0; input < card.inputs.size(); ++input) {
      const double nodes = present_count(inputs.plane(input));
      if (nodes == 0) continue;
      const auto far = std::ranges::count_if(inputs.plane(input), [&](float value) {
        return std::abs(value - card.mean[input]) > kFarDeviations * card.std[input];
      });
      if (std::abs(present_sum(inputs.plane(input)) / nodes - card.mean[input]) >
              kMostMeanDeviations * card.std[input] ||
          static_cast<double>(far) > kMostFarShare * nodes)
        strange.insert(card.inputs[input]);
    }
  }
  return strange.empty() ? "" : fmt::format("{} far outside the training range", fmt::join(strange, " and "));
}

Outlook Assessor::assess(const ForecastStep& step) const {
  const Shape shape = bulletin_.grid().shape();
  const size_t members = bulletin_.members;
  const Shape by_threshold{bulletin_.thresholds.size(), shape[0], shape[1]};
  Outlook outlook{.step = step,
                  .lead_hours = bulletin_.run.lead_hours(step.time),
                  .ground_warnings = Array(by_threshold)};
  if (members > 1) outlook.probabilities = outlook.ground_probabilities = Array(by_threshold);
  if (!step.assessed) {
    outlook.members = Array({members, shape[0], shape[1]});
    return outlook;
  }
  const auto& [calibration, basis] = by_day_.at(bulletin_.run.lead_day(step.time));
  outlook.calibration = basis;
  outlook.flags = strange_inputs(step.time);
  outlook.members =
      calibration.apply(read_members(bulletin_.run.prediction(bulletin_.model, step.time), members, shape));
  // Missing where the model has learnt nothing, such as over the sea of a gauge product.
  const std::vector<float> mean = ensemble_mean(outlook.members);
  const Target& target = bulletin_.target;
  const auto by_count = [&](double threshold, const EventRule& rule, std::span<float> map,
                            const auto& value_of) {
    std::ranges::transform(
        event_counts(outlook.members, threshold, target), mean, map.begin(),
        [&](int count, float value) { return std::isnan(value) ? kMissing : value_of(count); });
    const auto ceiling = ceiling_short_of(threshold, calibration);
    if (!ceiling) return;
    // A forecast that is held at the ceiling says nothing of what lies beyond.
    constexpr double kRounding = 1e-5;
    const double held = target.oriented(target.oriented(*ceiling) + kRounding * std::abs(*ceiling));
    std::ranges::transform(
        event_counts(outlook.members, held, target), map, map.begin(),
        [&](int count, float value) { return count >= rule.least_members ? kMissing : value; });
  };
  std::vector<float> warnings(element_count(shape));
  for (size_t level = 0; level < bulletin_.thresholds.size(); ++level) {
    const EventRule rule = calibration.rule(bulletin_.thresholds[level], members);
    by_count(warning_level(rule.threshold), rule, warnings,
             [&](int count) { return count >= rule.least_members ? 1.0F : 0.0F; });
    to_ground(level, warnings, outlook.ground_warnings.plane(level));
    outlook.warns_beyond_region |=
        present_sum(warnings) > 0 && present_sum(outlook.ground_warnings.plane(level)) == 0;
    if (members == 1) continue;
    by_count(rule.threshold, rule, outlook.probabilities.plane(level),
             [&](int count) { return rule.probabilities[count]; });
    to_ground(level, outlook.probabilities.plane(level), outlook.ground_probabilities.plane(level));
  }
  return outlook;
}

}  // namespace dart
