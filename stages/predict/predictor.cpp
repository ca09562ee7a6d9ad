#include "stages/predict/predictor.h"

#include <algorithm>
#include <cmath>

#include "common/arrays/npy.h"
#include "common/settings/prerequisites.h"

namespace dart {

Predictor::Predictor(Stage& stage, std::string name, SampleFolder samples, const fs::path& grids)
    : stage_(stage),
      name_(std::move(name)),
      samples_(std::move(samples)),
      grids_(read_json(stage.input(grids))) {
  const Layout layout = stage.layout();
  const ModelSettings& model = stage.study().models.at(name_);
  settings_ = model.ensemble;
  for (const std::string& source : stage.study().sources_of(name_)) {
    const ModelCard card = descriptions_[source] = read_json(stage.input(layout.model(source)));
    if (grids_.coarse != card.coarse_grid || grids_.target != card.target_grid) {
      throw InputError(
          "the samples in {} are not on the grids that '{}' was trained on ({}); rerun dart-train, or make "
          "the samples with its region and margin",
          samples_.root, source, card.coarse_grid.bounds().describe());
    }
    if (card.quantity.name != grids_.quantity.name || card.quantity.units != grids_.quantity.units ||
        card.quantity.above != grids_.quantity.above) {
      throw InputError("'{}' has learnt {} in {}, and the samples in {} are for {} in {}; train it again",
                       source, card.quantity.long_name(), card.quantity.units, samples_.root,
                       grids_.quantity.long_name(), grids_.quantity.units);
    }
    if (card.probabilistic) settings_.kind = "crps";
    if (settings_.kind == "crps" && !card.probabilistic)
      throw InputError("'{}' was not trained as an ensemble; rerun dart-train", source);
    shared_.inputs.insert(shared_.inputs.end(), {layout.model(source), layout.weights(source)});
    for (const size_t channel : find_inputs(source, card.inputs, grids_.channels))
      shared_.settings["channels"].push_back(channel);
  }
  if (!model.from.empty()) {
    pick_ = read_json(stage.input(layout.ensemble(name_)));
    const bool agrees = (settings_.sigma < 0 || pick_.value("sigma", settings_.sigma) == settings_.sigma) &&
                        (settings_.group.empty() || pick_.value("group", settings_.group) == settings_.group);
    if (!agrees || pick_.at("ensemble") != settings_.kind || pick_.at("from") != model.from)
      throw MissingArtifact("{} was made with other settings; run dart-tune first, or dart-run",
                            layout.ensemble(name_));
    settings_.sigma = pick_.value("sigma", 0.0);
    settings_.group = pick_.value("group", "");
    shared_.inputs.push_back(layout.ensemble(name_));
    if (settings_.kind == "noise") shared_.inputs.push_back(layout.noise_amplitudes(name_));
  }
  if (settings_.kind.empty()) return;
  shared_.settings.update({{"members", settings_.members},
                           {"seed", model.seed},
                           {"input_noise", settings_.input_noise},
                           {"tensors", settings_.tensors},
                           {"refresh_hours", settings_.refresh_every * stage.study().period.every_hours}});
}

void Predictor::refuse_overlap(const Split& split) const {
  const auto time_in = [](const Json& description, const char* key) {
    return parse_time(description.at(key).get<std::string>());
  };
  if (pick_.contains("last_val_time") && time_in(pick_, "last_val_time") >= split.test.front())
    throw InputError(
        "'{}' was tuned on an earlier split, and has seen times that are now held out; rerun dart-tune",
        name_);
  for (const auto& [source, description] : descriptions_) {
    if (time_in(description, "last_train_time") < split.val.front() &&
        time_in(description, "last_val_time") < split.test.front())
      continue;
    if (!description.contains("borrowed")) {
      throw InputError(
          "'{}' was trained on an earlier split, and has seen times that are now held out; rerun dart-{}",
          source, stage_.study().models.at(source).maker());
    }
    if (description["borrowed"].at("overlaps")) {
      throw InputError(
          "'{}' learnt from part of this region up to {}, so it may have seen the held-out scenes; move this "
          "study's splits after that",
          source, iso(time_in(description, "last_val_time")));
    }
  }
}

void Predictor::refuse_strange_channels(Time time) const {
  constexpr double kMostDeviations = 6;
  for (const auto& [source, description] : descriptions_) {
    const ModelCard card = description;
    const std::vector<size_t> channels = find_inputs(source, card.inputs, grids_.channels);
    const Array inputs = read_inputs(samples_.coarse(time), grids_.coarse_shape(), channels);
    for (size_t input = 0; input < channels.size(); ++input) {
      if (is_clock_channel(card.inputs[input])) continue;
      const auto strays = [&](float value) {
        return !(std::abs(value - card.mean[input]) <= kMostDeviations * card.std[input]);
      };
      if (!std::ranges::all_of(inputs.plane(input), strays)) continue;
      throw InputError(
          "{}: channel {} does not look like {}; put the grids.json of these samples beside them",
          samples_.coarse(time), channels[input], card.inputs[input]);
    }
  }
}

void Predictor::expect_input_members(Time time) {
  if (!fs::exists(samples_.members(time))) return;
  const auto count = static_cast<int>(Case::read(samples_, grids_, time).members.shape[0]);
  shared_.settings["members"] = settings_.members =
      settings_.kind.empty() ? count : std::max(count, settings_.members);
  if (settings_.kind.empty() && count > 1) settings_.kind = "inputs";
}

Job Predictor::job(const std::string& folder, Time time, const fs::path& output,
                   const fs::path& extreme_part) {
  Job job = shared_;
  job.name = folder + "/" + stamp(time);
  job.time = time;
  std::ranges::move(Case::files(samples_, time), std::back_inserter(job.inputs));
  job.make = [=, this](Outputs& out) { write(time, output, extreme_part, out); };
  return job;
}

void Predictor::prepare(std::span<const Job> jobs) {
  if (!ensemble_) {
    ensemble_.emplace(stage_, stage_.study().sources_of(name_), grids_.channels);
    if (settings_.kind == "noise")
      ensemble_->set_noise(read_npy(stage_.layout().noise_amplitudes(name_), grids_.target.shape()));
  }
  ready_.clear();
  std::vector<Case> cases;
  for (const Job& job : jobs) {
    try {
      cases.push_back(Case::read(samples_, grids_, *job.time));
    } catch (const InputError&) {
      unreadable_[*job.time] = std::current_exception();
    }
  }
  std::vector<Forecast> forecasts =
      ensemble_->forecast(cases, settings_, stage_.study().models.at(name_).seed, stage_.threads());
  for (size_t index = 0; index < cases.size(); ++index)
    ready_[cases[index].time] = std::move(forecasts[index]);
}

void Predictor::write(Time time, const fs::path& output, const fs::path& extreme_part, Outputs& out) const {
  if (unreadable_.contains(time)) std::rethrow_exception(unreadable_.at(time));
  const std::optional<Forecast> forecast = physical_forecast(ready_.at(time), ensemble_->card());
  if (!forecast)
    throw Error("'{}' gives values that are not finite; {}", name_,
                settings_.kind == "spw" ? "lower its sigma" : "train it again");
  out.write_npy(output, forecast->values);
  if (!extreme_part.empty() && !forecast->extreme.values.empty())
    out.write_npy(extreme_part, forecast->extreme);
  out.note("device", on_gpu() ? "cuda" : "cpu");
}

bool Predictor::on_gpu() const {
  return !stage_.arguments().dry_run && uses_cuda(stage_.study().device) &&
         !is_classical(descriptions_.begin()->second.at("arch").get<std::string>());
}

void Predictor::run(std::vector<Job> jobs) {
  const size_t wave = cases_at_once(settings_, grids_.target, stage_.threads(), on_gpu());
  stage_.run(name_, std::move(jobs), 0, {wave, [this](std::span<const Job> some) {
                                           with_memory_advice(kForecastMemoryAdvice, [&] { prepare(some); });
                                         }});
}

}  // namespace dart
