#include "common/dataset/model_labels.h"
#include "common/settings/prerequisites.h"
#include "stages/baseline/methods.h"

namespace dart {
namespace {

void fit_model(Stage& stage, const std::string& name, const Split& seen, Outputs& out) {
  const ModelSettings& settings = stage.study().models.at(name);
  const SampleGrids grids = read_sample_grids(stage);
  ModelCard card = new_card(stage, name);
  card.read_maps(maps_of(stage, card, seen.train.front()), name);
  const TrainingSet set{settings,
                        card,
                        stage.layout().samples(),
                        grids,
                        find_inputs(name, settings.inputs, grids.channels),
                        seen.train,
                        out.threads()};
  const std::map<std::string, Fit (*)(const TrainingSet&)> methods{{"mos", fit_mos},
                                                                   {"ridge", fit_ridge},
                                                                   {"bicubic", fit_bicubic},
                                                                   {"forest", fit_forest},
                                                                   {"svr", fit_svr}};
  Fit fit = methods.at(settings.arch)(set);
  size_t parameters = 0;
  for (const auto& [key, tensor] : fit.tensors) parameters += tensor.values.size();
  Json description = set.card;
  description.update({{"parameters", settings.arch == "bicubic" ? 2 : parameters}, {"choice", fit.choice}});
  if (!fit.choice.empty()) inform("{}: picked {}", name, fit.choice.dump());
  write_model(stage, name, seen, description, {std::move(fit.tensors)}, out);
}

void fit_baselines(Stage& stage) {
  const std::vector<std::string> names = stage.models("baseline");
  const Split seen{.train = read_split(stage).train};
  for (const std::string& name : names) {
    Job job = fitting_job(stage, name, seen);
    job.make = [&](Outputs& out) { fit_model(stage, name, seen, out); };
    run_fitting_job(stage, job);
  }
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage(
      {.name = "baseline",
       .summary =
           "Fits each classical model to the training samples: MOS, ridge, a random forest, SVR or bicubic.",
       .example = "dart-baseline --set 'models.mos={arch: mos}'",
       .sections = {"models"},
       .per_model = true,
       .takes_turns = true},
      argc, argv, dart::fit_baselines);
}
