#include "common/settings/prerequisites.h"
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

Plan plan_training(Stage& stage, const std::string& name) {
  const ModelSettings& settings = stage.study().models.at(name);
  const SampleGrids grids = read_sample_grids(stage);
  const Statistics statistics = read_json(stage.input(stage.layout().stats()));
  Plan plan{name,
            settings,
            {stage.layout().samples(), grids, find_inputs(name, settings.inputs, grids.channels)},
            {settings.arch,
             settings.grid,
             settings.width,
             settings.levels,
             settings.inputs,
             {},
             {},
             statistics.target_mean,
             statistics.target_std,
             grids.coarse,
             grids.target}};
  for (const size_t channel : find_inputs(name, settings.inputs, statistics.channels)) {
    plan.card.mean.push_back(statistics.mean.at(channel));
    plan.card.std.push_back(statistics.std.at(channel));
  }
  if (statistics.target_std == 0)
    throw InputError("every training pixel is {} K, so there is nothing to learn", statistics.target_mean);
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

  const Compute compute = choose_compute(stage.study().device, settings.precision, out.threads());
  Model model(card, compute, settings.seed);
  inform("{}: {} parameters, {} samples, on {}", name, model.weights().parameter_count(), split.train.size(),
         compute.describe());
  Trainer trainer(name, model, settings);
  if (stage.arguments().force) {
    stage.ledger().mark_unfinished(name);  // so that a plain rerun, or a requeued job, goes on from here
    fs::remove(checkpoint.path);
  }
  trainer.resume(checkpoint);
  const bool sound =
      trainer.fit(source.load(split.train, settings.sampler_k, compute.device, out.threads()),
                  source.load(split.val, settings.sampler_k, compute.device, out.threads()), checkpoint);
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
  description.update({{"parameters", model.weights().parameter_count()},
                      {"best_epoch", history.best_epoch},
                      {"val_loss", history.epochs[history.best_epoch - 1].val_loss},
                      {"last_train_time", iso(split.train.back())},
                      {"last_val_time", iso(split.val.back())},
                      {"settings", values_of(settings)}});
  out.write_json(layout.model(name), description);
  out.write(layout.weights(name),
            to_safetensors(trainer.best_weights(),
                           {{"format", "pt"}, {"format_version", std::to_string(kFormatVersion)}})
                .bytes());
  out.write(layout.history(name), history.csv());
  out.note("device", compute.device.is_cuda() ? "cuda" : "cpu");
  out.note("compute", compute.describe());
  out.note("checkpoint_sha256", stage.workspace().hash(checkpoint.path));
}

void write_probe(Stage& stage, const Plan& plan, std::vector<Time> times, const fs::path& file) {
  const Compute compute = choose_compute(stage.study().device, plan.settings.precision, stage.threads());
  times.resize(std::min<size_t>(times.size(), plan.settings.batch_size));
  Model model(plan.card, compute, plan.settings.seed);
  Trainer trainer(plan.name, model, plan.settings);
  const Tensors step =
      trainer.probe(plan.source.load(times, plan.settings.sampler_k, compute.device, stage.threads()));
  write_atomically(
      file,
      to_safetensors(step, {{"card", Json(plan.card).dump()}, {"compute", compute.describe()}}).bytes());
}

void train(Stage& stage, const std::string& probe_file) {
  if (!stage.arguments().dry_run) uses_cuda(stage.study().device);
  const Layout layout = stage.layout();
  const std::vector<std::string> names = stage.models();
  if (!probe_file.empty() && names.size() != 1)
    throw InputError("--probe takes one model; name it with --model");
  const Split split = read_split(stage);
  for (const std::string& name : names) {
    const Plan plan = plan_training(stage, name);
    if (!probe_file.empty()) {
      if (!stage.arguments().dry_run) write_probe(stage, plan, split.train, probe_file);
      return;
    }
    Job job{.name = name,
            .inputs = {layout.stats(), layout.samples().grids()},
            .settings = values_of(plan.settings)};
    // Not split.csv itself: new test samples are no reason to train again.
    job.settings["samples"] = {{"train", split.train.size()}, {"val", split.val.size()}};
    for (const auto* times : {&split.train, &split.val}) {
      for (const Time time : *times)
        job.inputs.insert(job.inputs.end(), {layout.samples().coarse(time), layout.samples().target(time)});
    }
    job.make = [&](Outputs& out) { train_model(stage, plan, split, checkpoint_of(stage, job), out); };
    stage.run(name, job);
    if (stage.status() == kExitTryLater) return;
  }
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  std::string probe;
  return dart::run_stage(
      {.name = "train",
       .summary = "Trains each model, on CUDA where there is one, and resumes from its checkpoint.",
       .example = "dart-train --model dart --set models.dart.epochs=10",
       .sections = {"device", "models"},
       .per_model = true,
       .runs_network = true,
       .options = {{"--probe", &probe,
                    "Write the first step's inputs, outputs, loss and gradients to this safetensors file, "
                    "and stop"}}},
      argc, argv, [&](dart::Stage& stage) { dart::train(stage, probe); });
}
