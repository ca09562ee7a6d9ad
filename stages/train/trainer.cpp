#include "stages/train/trainer.h"

#include <ATen/Context.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <atomic>
#include <cmath>
#include <csignal>

#include "common/core/random.h"
#include "common/core/text.h"
#include "stages/train/sampler.h"

namespace dart {
namespace {

constexpr double kCheckpointShare = 0.05;  // of the time, at most

std::atomic<bool> interrupted{false};

/// While it lives, the signals that end a job only ask training to stop.
class Interruptions {
 public:
  Interruptions() {
    handle_with([](int) { interrupted = true; });
  }
  Interruptions(const Interruptions&) = delete;
  Interruptions& operator=(const Interruptions&) = delete;
  ~Interruptions() { handle_with(SIG_DFL); }

 private:
  static void handle_with(void (*handler)(int)) {
    for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) std::signal(signal, handler);
  }
};

void add_with_prefix(Tensors& all, const std::string& prefix, const Tensors& some) {
  for (const auto& [name, tensor] : some) all[prefix + name] = tensor;
}

Tensors copies_of(Tensors tensors) {
  for (auto& [name, tensor] : tensors) tensor = tensor.detach().clone();
  return tensors;
}

// A parameter of training alone: a scene that is not mirrored gets no mark.
constexpr const char* kMirrorMarks = "mirror_marks";

Weights& with_marks(Model& model, const ModelSettings& settings) {
  if (settings.mirror == true)
    model.weights().parameters[kMirrorMarks] =
        at::zeros({2, settings.width}, at::device(model.compute().device));
  return model.weights();
}

/// The places of a step's inputs.
enum Input : char { kCoarse, kTarget, kStreams, kMirrors, kRates };

at::Tensor zero_on(const Model& model, at::ScalarType type) {
  return at::zeros({}, at::device(model.compute().device).dtype(type));
}

}  // namespace

Trainer::Trainer(std::string name, Model& model, const ModelSettings& settings)
    : name_(std::move(name)),
      model_(model),
      settings_(settings),
      optimiser_(with_marks(model, settings), settings.weight_decay, settings.clip_norm),
      average_(settings.average_epochs > 0 ? std::make_unique<WeightAverage>(model, optimiser_.values())
                                           : nullptr),
      best_(copies_of(judged().weights().all())),
      loss_sum_(zero_on(model, at::kFloat)),
      val_sums_{zero_on(model, at::kDouble), zero_on(model, at::kDouble)},
      training_step_(model.compute().device, std::bind_front(&Trainer::train_on, this)),
      validation_step_(model.compute().device, std::bind_front(&Trainer::validate_on, this)) {}

Tensors Trainer::state() const {
  Tensors all{{"loss_sum", loss_sum_}};
  add_with_prefix(all, "last.", model_.weights().all());
  add_with_prefix(all, "best.", best_);
  if (average_) add_with_prefix(all, "average.", average_->model().weights().all());
  add_with_prefix(all, "optimiser.", optimiser_.state());
  return all;
}

void Trainer::resume(const Checkpoint& checkpoint) {
  if (auto history = checkpoint.restore(state(), settings_.epochs)) {
    history_ = std::move(*history);
    inform("{}: resuming from the checkpoint after epoch {}", name_, history_.done());
  }
}

Tensors Trainer::best_weights() const {
  Tensors kept = best_;
  kept.erase(kMirrorMarks);
  return kept;
}

RepeatedStep::Inputs Trainer::step_inputs(const Batch& batch, uint64_t key, double learning_rate,
                                          double average_share) const {
  const size_t scenes = batch.coarse.size(0);
  std::vector<uint64_t> streams(scenes * (model_.card().probabilistic ? 2 : 1));
  for (size_t row = 0; row < streams.size(); ++row) streams[row] = hash_of(settings_.seed, key, row);
  // The scenes take the four ways in turn.
  Array mirrors({scenes, 2});
  for (size_t place = 0; place < mirrors.values.size(); ++place)
    mirrors.values[place] = static_cast<float>(((key % 4 + place / 2) >> (place % 2)) % 2);
  return {batch.coarse, batch.target, stream_tensor(streams, at::kCPU), to_tensor(mirrors, at::kCPU),
          at::tensor({learning_rate, average_share}, at::kDouble)
              .to(model_.compute().device.is_cuda() ? at::kFloat : at::kDouble)};
}

at::Tensor Trainer::parts(const RepeatedStep::Inputs& inputs, Layers::Mode mode) {
  const bool trains = mode == Layers::Mode::kTrain;
  const auto for_each_member = [&](const at::Tensor& rows) {
    return model_.card().probabilistic ? at::cat({rows, rows}) : rows;
  };
  // Both members of a scene share their dropout, or it would pass for spread that forecasts do not have.
  Chance chance{.streams = inputs[kStreams],
                .dropout = trains ? settings_.dropout : 0,
                .dropout_streams = for_each_member(inputs[kStreams].narrow(0, 0, inputs[kCoarse].size(0)))};
  if (trains && settings_.mirror == true) {
    chance.mirrors = for_each_member(inputs[kMirrors]);
    chance.mirror_marks = model_.weights().parameters.at(kMirrorMarks);
  }
  return (trains ? model_ : judged()).parts(for_each_member(inputs[kCoarse]), mode, chance);
}

void Trainer::train_on(const RepeatedStep::Inputs& inputs) {
  const at::Tensor loss =
      loss_of(parts(inputs, Layers::Mode::kTrain), inputs[kTarget], settings_, model_.card()).mean();
  loss.backward();
  optimiser_.step(inputs[kRates][0]);
  if (average_) average_->update(inputs[kRates][1]);
  loss_sum_.add_(loss.detach(), static_cast<double>(inputs[kTarget].size(0)));
}

void Trainer::validate_on(const RepeatedStep::Inputs& inputs) {
  const at::NoGradGuard no_gradients;
  const LossSums sums =
      loss_of(parts(inputs, model_.resting_mode()), inputs[kTarget], settings_, model_.card());
  val_sums_.weighted_errors.add_(sums.weighted_errors);
  val_sums_.pixels.add_(sums.pixels);
}

double Trainer::train_epoch(const Examples& train, const std::vector<double>& event_shares,
                            const Checkpoint& checkpoint) {
  constexpr int64_t kWarmSteps = 2;  // they also choose kernels, and record the graph
  const int64_t steps = (train.size() + settings_.batch_size - 1) / settings_.batch_size;
  const double rate = history_.next_rate(settings_);
  int64_t& done = history_.batches_done;
  const int64_t first = done;
  if (first == 0) loss_sum_.zero_();
  std::vector<int64_t> order = draw_epoch(event_shares, settings_, history_.done());
  order.erase(order.begin(), order.begin() + std::min(first * settings_.batch_size, train.size()));
  Progress progress(fmt::format("{}, epoch {}", name_, history_.done() + 1), steps - first);
  Stopwatch clock;
  int64_t timed = 0;
  for (const Batch& batch : train.batches(std::move(order), settings_.batch_size)) {
    if (interrupted) {
      checkpoint.save(state(), history_);
      throw TryLater("{}: stopped in epoch {}; running again resumes from there", name_, history_.done() + 1);
    }
    // Trying cuDNN's kernels takes seconds, which only the full batch repays.
    at::globalContext().setBenchmarkCuDNN(batch.target.size(0) == settings_.batch_size);
    const double share = WeightAverage::share(history_.done() * steps + done + 1,
                                              settings_.average_epochs * static_cast<double>(steps));
    training_step_(step_inputs(batch, hash_of(history_.done(), done), rate, share));
    progress.advance();
    ++done;
    ++timed;
    if (told_pace_) continue;
    wait_for(model_.compute().device);
    if (done - first <= kWarmSteps && done < steps) {
      clock = {};
      timed = 0;
    } else if (clock.seconds() > 0.5 || done == steps) {
      const double epoch_s = clock.seconds() * static_cast<double>(steps) / static_cast<double>(timed);
      inform("{}: an epoch will take about {}, and all {} at most {}", name_, format_duration(epoch_s),
             settings_.epochs, format_duration(epoch_s * settings_.epochs));
      told_pace_ = true;
    }
  }
  at::globalContext().setBenchmarkCuDNN(false);
  return loss_sum_.item<double>() / static_cast<double>(train.size());
}

double Trainer::validate(const Examples& val) {
  val_sums_.weighted_errors.zero_();
  val_sums_.pixels.zero_();
  judged().weights().folded.clear();
  for (uint64_t key = 0; const Batch& batch : val.batches(val.all(), settings_.batch_size))
    validation_step_(step_inputs(batch, key++));
  return val_sums_.mean().item<double>();
}

bool Trainer::fit(const Examples& train, const Examples& val, const Checkpoint& checkpoint) {
  const Interruptions interruptions;
  const std::vector<double> event_shares = settings_.sampler == "uniform"
                                               ? std::vector<double>(train.size())
                                               : train.event_shares(settings_.sampler_k.value_or(0));
  Stopwatch since_saved;
  double saving_s = 0;
  while (!history_.finished(settings_)) {
    const Stopwatch clock;
    const Epoch epoch{history_.next_rate(settings_), train_epoch(train, event_shares, checkpoint),
                      validate(val)};
    if (!std::isfinite(epoch.train_loss) || !std::isfinite(epoch.val_loss)) return false;
    const bool best = history_.add(epoch, settings_);
    if (best) best_ = copies_of(judged().weights().all());
    if (history_.finished(settings_) || saving_s < kCheckpointShare * since_saved.seconds()) {
      since_saved = {};
      checkpoint.save(state(), history_);
      saving_s = since_saved.seconds();
    }
    inform("{}: epoch {}, train loss {:.4f}, val loss {:.4f}{}, in {}", name_, history_.done(),
           epoch.train_loss, epoch.val_loss, best ? " (best)" : "", format_duration(clock.seconds()));
  }
  return true;
}

Tensors Trainer::probe(const Batch& batch) {
  Tensors all{{"coarse", batch.coarse}, {"target", batch.target}};
  add_with_prefix(all, "before.", copies_of(model_.weights().all()));
  RepeatedStep::Inputs inputs = step_inputs(batch, 0, settings_.learning_rate);
  for (at::Tensor& input : inputs) input = input.to(model_.compute().device);
  all["parts"] = parts(inputs, Layers::Mode::kTrain);
  all["loss"] = loss_of(all["parts"], batch.target, settings_, model_.card()).mean();
  all["loss"].backward();
  for (const auto& [name, tensor] : model_.weights().parameters)
    all["gradient." + name] = tensor.grad().clone();
  optimiser_.step(inputs[kRates][0]);
  add_with_prefix(all, "after.", model_.weights().all());
  return all;
}

}  // namespace dart
