#include "common/core/seal.h"
#include "common/core/sha256.h"
#include "common/dataset/model_labels.h"
#include "common/settings/prerequisites.h"
#include "common/stage/ownership.h"
#include "stages/train/borrow.h"
#include "stages/train/trainer.h"

namespace dart {
namespace {

/// One model's training, before anything is loaded.
struct Plan {
  std::string name;
  ModelSettings settings;
  ExampleSource source;
  ModelCard card;
};

Plan plan_training(Stage& stage, const std::string& name, Time sample) {
  const ModelSettings settings = settled_settings(stage, name);
  const SampleGrids grids = read_sample_grids(stage);
  Plan plan{name,
            settings,
            {stage.layout().samples(), grids, find_inputs(name, settings.inputs, grids.channels)},
            new_card(stage, name)};
  plan.source.quantity = plan.card.quantity;
  plan.card.read_maps(maps_of(stage, plan.card, sample), name);
  const Shape shape = (settings.grid == "coarse" ? grids.coarse : grids.target).shape();
  if ((shape[0] >> settings.levels) * (shape[1] >> settings.levels) < 2) {
    throw InputError(
        "models.{}: the {} grid of {} x {} is too small for {} levels; lower levels, or widen the region or "
        "era5.margin",
        name, settings.grid, shape[0], shape[1], settings.levels);
  }
  return plan;
}

Checkpoint checkpoint_of(Stage& stage, const Job& job) {
  Json identity{{"settings", job.settings}, {"algorithm_version", stage.program().algorithm_version}};
  identity["settings"].erase("epochs");
  for (const fs::path& input : job.inputs) identity["inputs"].push_back(stage.workspace().hash(input));
  return {stage.layout().checkpoint(job.name), sha256(identity.dump())};
}

void train_model(Stage& stage, const Plan& plan, const Split& split, const Checkpoint& checkpoint,
                 Outputs& out) {
  const auto& [name, settings, source, card] = plan;
  refuse_unsealed(checkpoint.path);
  const Compute compute = choose_compute(stage.study().device, settings.precision, out.threads());
  Model model(card, compute, settings.seed);
  const int64_t parameters = model.weights().parameter_count();
  inform("{}: {} parameters, {} samples, on {}", name, parameters, split.train.size(), compute.describe());
  Trainer trainer(name, model, settings);
  if (stage.arguments().force) {
    stage.ledger().mark_unfinished(name);  // so that a plain rerun, or a requeued job, goes on from here
    fs::remove(checkpoint.path);
  }
  trainer.resume(checkpoint);
  const bool sound = trainer.fit({source, split.train, compute.device, out.threads()},
                                 {source, split.val, compute.device, out.threads()}, checkpoint);
  const History& history = trainer.history();
  const Layout layout = stage.layout();
  if (!sound) {
    const std::string fault =
        fmt::format("{0}: the loss became NaN or infinite in epoch {1}; lower models.{0}.learning_rate", name,
                    history.done() + 1);
    if (history.best_epoch == 0) throw Error("{}", fault);
    out.fail(fmt::format("{}. The best weights, of epoch {}, are kept in {}", fault, history.best_epoch,
                         layout.weights(name)));
  }
  Json description = card;
  description.update({{"parameters", parameters},
                      {"best_epoch", history.best_epoch},
                      {"val_loss", history.epochs[history.best_epoch - 1].val_loss}});
  write_model(stage, name, split, description, to_safetensors(trainer.best_weights(), {}), out);
  out.write(layout.history(name), history.csv());
  out.note("device", compute.device.is_cuda() ? "cuda" : "cpu");
  out.note("compute", compute.describe());
  out.note("checkpoint_sha256", stage.workspace().hash(checkpoint.path));
}

void write_probe(Stage& stage, Plan plan, std::vector<Time> times, const fs::path& file) {
  refuse_unsealed(file);
  plan.settings.mirror = false;
  plan.settings.dropout = 0;
  const Compute compute = choose_compute(stage.study().device, plan.settings.precision, stage.threads());
  times.resize(std::min<size_t>(times.size(), plan.settings.batch_size));
  Model model(plan.card, compute, plan.settings.seed);
  Trainer trainer(plan.name, model, plan.settings);
  const Examples examples(plan.source, times, compute.device, stage.threads());
  const Tensors step = trainer.probe(*examples.batches(examples.all(), plan.settings.batch_size).begin());
  const std::map<std::string, std::string> metadata{
      {"card", Json(plan.card).dump()}, {"compute", compute.describe()}, {kSealKey, blank_seal()}};
  write_atomically(file, sealed(to_safetensors(step, metadata).bytes()));
}

void train(Stage& stage, const std::string& probe_file) {
  if (!stage.arguments().dry_run) uses_cuda(stage.study().device);
  const std::vector<std::string> names = stage.models("train");
  if (!probe_file.empty() && names.size() != 1)
    throw InputError("--probe takes one model; name it with --model");
  const Split split = read_split(stage);
  for (const std::string& name : names) {
    if (!stage.study().models.at(name).borrow.empty()) {
      stage.run(name, borrowing_job(stage, name, split.train.front()));
      continue;
    }
    const Plan plan = plan_training(stage, name, split.train.front());
    if (!probe_file.empty()) {
      if (!stage.arguments().dry_run) write_probe(stage, plan, split.train, probe_file);
      return;
    }
    Job job = fitting_job(stage, name, split);
    job.make = [&](Outputs& out) {
      with_memory_advice(fmt::format("lower models.{}.batch_size", name),
                         [&] { train_model(stage, plan, split, checkpoint_of(stage, job), out); });
    };
    run_fitting_job(stage, job);
    if (stage.status() == kExitTryLater) return;
  }
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  std::string probe;
  return dart::run_stage(
      {.name = "train",
       .summary = "Trains each network, on CUDA where there is one, and resumes from its checkpoint.",
       .example = "dart-train --model dart --set models.dart.epochs=10",
       .sections = {"device", "models"},
       .per_model = true,
       .takes_turns = true,
       .options = {{"--probe", &probe,
                    "Write the first step's inputs, outputs, loss and gradients to this safetensors file, "
                    "and stop"}}},
      argc, argv, [&](dart::Stage& stage) { dart::train(stage, probe); });
}
