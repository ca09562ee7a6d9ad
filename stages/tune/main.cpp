#include "stages/tune/search.h"

namespace dart {
namespace {

std::vector<Time> evenly_spaced(const std::vector<Time>& times, size_t most) {
  std::vector<Time> chosen(std::min(times.size(), most));
  for (size_t index = 0; index < chosen.size(); ++index)
    chosen[index] = times[index * times.size() / chosen.size()];
  return chosen;
}

bool reads_validation(const EnsembleSettings& settings) {
  return settings.kind == "noise" ||
         (settings.kind == "spw" && (settings.sigma < 0 || settings.input_noise > 0));
}

/// The share of the variance that the weights give alone, beside what the inputs give alone.
double weights_share(Trials& trials, const EnsembleSettings& settings) {
  if (settings.input_noise == 0) return 1;
  EnsembleSettings weights_alone = settings;
  EnsembleSettings inputs_alone = settings;
  weights_alone.input_noise = inputs_alone.sigma = 0;
  const double weights = trials.run(weights_alone).pixels.variance;
  return weights == 0 ? 0 : weights / (weights + trials.run(inputs_alone).pixels.variance);
}

void check_sources(Stage& stage, const std::string& name) {
  const ModelSettings& model = stage.study().models.at(name);
  const EnsembleSettings& settings = model.ensemble;
  for (const std::string& source : model.from) {
    const ModelCard card = read_json(stage.layout().model(source));
    if (card.probabilistic) throw InputError("models.{}.from: '{}' is an ensemble already", name, source);
    if (settings.kind == "spw" && is_classical(card.arch))
      throw InputError("models.{}.from: '{}' has no weights to perturb; name a network", name, source);
  }
  if (settings.kind != "spw" || group_patterns(settings.group).empty()) return;
  if (Ensemble(stage, model.from, read_sample_grids(stage).channels)
          .count_tensors(settings.group, settings) == 0) {
    throw InputError(
        "models.{}.group: no tensor of '{}' matches '{}'; use all, encoder, bottleneck, decoder, coarse, or "
        "a pattern like encoder.1.*",
        name, model.from.front(), settings.group);
  }
}

void tune_model(Stage& stage, const std::string& name, const std::vector<Time>& train,
                const std::vector<Time>& scenes, Outputs& out) {
  const Layout layout = stage.layout();
  const ModelSettings& model = stage.study().models.at(name);
  check_sources(stage, name);
  EnsembleSettings settings = model.ensemble;
  Json pick{{"ensemble", settings.kind}, {"from", model.from}};
  std::optional<Trials> trials;
  if (!scenes.empty()) {
    trials.emplace(stage, name, train, scenes, out.threads());
    pick["last_val_time"] = iso(scenes.back());
  }
  if (settings.kind == "noise") out.write_npy(layout.noise_amplitudes(name), trials->error_amplitudes());
  if (settings.kind == "spw" && settings.sigma < 0) {
    const SearchResult found = search_perturbation(*trials, settings);
    settings = found.pick;
    out.write(layout.search(name), found.table);
    inform("{}: picked {} at sigma {:g}", name, settings.group, settings.sigma);
  }
  if (settings.kind == "spw")
    pick.update({{"group", settings.group.empty() ? "all" : settings.group},
                 {"sigma", settings.sigma},
                 {"weights_share", trials ? weights_share(*trials, settings) : 1}});
  out.write_json(layout.ensemble(name), pick);
  out.note("device", uses_cuda(stage.study().device) ? "cuda" : "cpu");
}

void tune(Stage& stage) {
  const Layout layout = stage.layout();
  const std::vector<std::string> names = stage.models("tune");
  const Split split = read_split(stage);
  for (const std::string& name : names) {
    const ModelSettings& model = stage.study().models.at(name);
    const std::vector<Time> scenes =
        evenly_spaced(split.val, reads_validation(model.ensemble) ? model.ensemble.tune_scenes : 0);
    Job job{.name = name, .settings = values_of(model), .make = [&](Outputs& out) {
              with_memory_advice(kForecastMemoryAdvice,
                                 [&] { tune_model(stage, name, split.train, scenes, out); });
            }};
    job.settings.erase("members");
    for (const std::string& source : model.from)
      job.inputs.insert(job.inputs.end(), {layout.model(source), layout.weights(source)});
    for (const Time time : scenes) {
      std::ranges::move(Case::files(layout.samples(), time), std::back_inserter(job.inputs));
      job.inputs.push_back(layout.samples().target(time));
    }
    for (const Time time : scenes.empty() ? scenes : split.train)
      job.inputs.push_back(layout.samples().target(time));
    stage.run(name, std::move(job));
  }
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage({.name = "tune",
                          .summary = "Settles each ensemble on the validation split: the search for a weight "
                                     "perturbation, or the fit of its noise.",
                          .example = "dart-tune --set 'models.spw={from: dart, ensemble: spw}'",
                          .sections = {"device", "models"},
                          .per_model = true,
                          .takes_turns = true},
                         argc, argv, dart::tune);
}
