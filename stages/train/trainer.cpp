#include "stages/train/trainer.h"

#include <ATen/core/grad_mode.h>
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

at::Tensor four_ways(const ModelSettings& settings, at::Device device) {
  Array ways({4, 2});
  ways.values = {0, 0, 1, 0, 0, 1, 1, 1};
  return to_tensor(ways, device).repeat({settings.batch_size + 1, 1});
}

}  // namespace

Trainer::Trainer(std::string name, Model& model, const ModelSettings& settings)
    : name_(std::move(name)),
      model_(model),
      settings_(settings),
      average_(settings.average_epochs > 0
                   ? std::make_unique<Model>(model.card(), model.compute(), settings.seed)
                   : nullptr),
      mirrors_(four_ways(settings, model.compute().device)),
      optimiser_(with_marks(model, settings), settings.weight_decay, settings.clip_norm),
      best_(copies_of(judged().weights().all())),
      loss_sum_(at::zeros({}, at::device(model.compute().device))) {}

Tensors Trainer::state() const {
  Tensors all{{"loss_sum", loss_sum_}};
  add_with_prefix(all, "last.", model_.weights().all());
  add_with_prefix(all, "best.", best_);
  if (average_) add_with_prefix(all, "average.", average_->weights().all());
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

at::Tensor Trainer::parts(const at::Tensor& coarse, Layers::Mode mode, uint64_t key) {
  const bool trains = mode == Layers::Mode::kTrain;
  const int64_t copies = model_.card().probabilistic ? 2 : 1;
  Chance chance;
  for (int64_t row = 0; row < copies * coarse.size(0); ++row)
    chance.streams.push_back(hash_of(settings_.seed, key, row));
  if (trains) chance.dropout = settings_.dropout;
  // Both members of a scene share their dropout, or it would pass for spread that forecasts do not have.
  for (int64_t row = 0; row < copies * coarse.size(0); ++row)
    chance.dropout_streams.push_back(chance.streams[row % coarse.size(0)]);
  if (trains && settings_.mirror == true) {
    chance.mirrors = mirrors_.narrow(0, static_cast<int64_t>(key % 4), coarse.size(0)).repeat({copies, 1});
    chance.mirror_marks = model_.weights().parameters.at(kMirrorMarks);
  }
  return (trains ? model_ : judged()).parts(coarse.repeat({copies, 1, 1, 1}), mode, chance);
}

void Trainer::update_average(int64_t batches_in_epoch) {
  const at::NoGradGuard no_gradients;
  const auto steps = static_cast<double>(history_.done() * batches_in_epoch + history_.batches_done + 1);
  // Shorter at the start, so that the first weights are soon forgotten.
  const double share = std::min(
      std::max(1 / (settings_.average_epochs * static_cast<double>(batches_in_epoch)), 9 / (steps + 9)), 1.0);
  const Tensors current = model_.weights().all();
  for (const auto& [name, average] : average_->weights().all()) average.lerp_(current.at(name), share);
}

double Trainer::train_epoch(const Examples& train, const std::vector<double>& event_shares,
                            const Checkpoint& checkpoint) {
  const std::vector<at::Tensor> batches =
      train.batches(draw_epoch(event_shares, settings_, history_.done()), settings_.batch_size);
  const double rate = history_.next_rate(settings_);
  const int64_t first = history_.batches_done;
  if (first == 0) loss_sum_.zero_();
  Progress progress(fmt::format("{}, epoch {}", name_, history_.done() + 1), batches.size() - first);
  Stopwatch since_warm;
  // Nothing in this loop reads a value back, so the host never waits for the device.
  for (int64_t& done = history_.batches_done; done < std::ssize(batches);) {
    if (interrupted) {
      checkpoint.save(state(), history_);
      throw TryLater("{}: stopped in epoch {}; running again resumes from there", name_, history_.done() + 1);
    }
    const Batch batch = train.batch(batches[done]);
    const at::Tensor outputs = parts(batch.coarse, Layers::Mode::kTrain, hash_of(history_.done(), done));
    const at::Tensor loss = loss_of(outputs, batch.target, settings_, model_.card()).mean();
    loss.backward();
    optimiser_.step(rate);
    if (average_) update_average(std::ssize(batches));
    loss_sum_.add_(loss.detach(), static_cast<double>(batch.target.size(0)));
    progress.advance();

    const int64_t timed = done++ - first;  // the first batch also chooses kernels
    if (timed == 0 && done < std::ssize(batches)) {
      since_warm = {};
    } else if (!told_pace_ && (since_warm.seconds() > 0.5 || done == std::ssize(batches))) {
      const double epoch_s = since_warm.seconds() * static_cast<double>(batches.size()) /
                             static_cast<double>(std::max<int64_t>(timed, 1));
      inform("{}: an epoch will take about {}, and all {} at most {}", name_, format_duration(epoch_s),
             settings_.epochs, format_duration(epoch_s * settings_.epochs));
      told_pace_ = true;
    }
  }
  return loss_sum_.item<double>() / static_cast<double>(train.size());
}

double Trainer::validate(const Examples& val) {
  const at::NoGradGuard no_gradients;
  const at::Tensor zero = at::zeros({}, loss_sum_.options().dtype(at::kDouble));
  const LossSums total{zero.clone(), zero.clone()};
  judged().weights().folded.clear();
  for (uint64_t key = 0; const at::Tensor& samples : val.batches(val.all(), settings_.batch_size)) {
    const Batch batch = val.batch(samples);
    const LossSums sums =
        loss_of(parts(batch.coarse, model_.resting_mode(), key++), batch.target, settings_, model_.card());
    total.weighted_errors.add_(sums.weighted_errors);
    total.pixels.add_(sums.pixels);
  }
  return total.mean().item<double>();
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
  all["parts"] = parts(batch.coarse, Layers::Mode::kTrain, 0);
  all["loss"] = loss_of(all["parts"], batch.target, settings_, model_.card()).mean();
  all["loss"].backward();
  for (const auto& [name, tensor] : model_.weights().parameters)
    all["gradient." + name] = tensor.grad().clone();
  optimiser_.step(settings_.learning_rate);
  add_with_prefix(all, "after.", model_.weights().all());
  return all;
}

}  // namespace dart
