#include "stages/train/trainer.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <atomic>
#include <cmath>
#include <csignal>

#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "common/scores/contingency.h"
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

}  // namespace

Examples ExampleSource::load(const std::vector<Time>& times, double cold_k, at::Device device,
                             int threads) const {
  const auto stack = [&](const Shape& shape) {
    std::vector<int64_t> sizes{std::ssize(times)};
    sizes.insert(sizes.end(), shape.begin(), shape.end());
    return at::empty(sizes, at::kFloat);
  };
  const Shape target = grids.target.shape();
  Examples examples{stack({channels.size(), grids.coarse.shape()[0], grids.coarse.shape()[1]}), stack(target),
                    std::vector<double>(times.size())};
  parallel_for(times.size(), threads, [&](size_t index) {
    const Array inputs = read_inputs(folder.coarse(times[index]), grids.coarse_shape(), channels);
    std::ranges::copy(inputs.values, examples.coarse.data_ptr<float>() + index * inputs.values.size());
    const std::span kelvin(examples.kelvin.data_ptr<float>() + index * element_count(target),
                           element_count(target));
    NpyFile(folder.target(times[index]), target).read(0, kelvin);
    examples.cold_shares[index] = cold_share(kelvin, cold_k);
  });
  return {examples.coarse.to(device), examples.kelvin.to(device), examples.cold_shares};
}

Trainer::Trainer(std::string name, Model& model, const ModelSettings& settings)
    : name_(std::move(name)),
      model_(model),
      settings_(settings),
      optimiser_(model.weights(), settings.weight_decay, settings.clip_norm),
      best_(copies_of(model.weights().all())),
      loss_sum_(at::zeros({}, at::device(model.compute().device))) {}

Tensors Trainer::state() const {
  Tensors all{{"loss_sum", loss_sum_}};
  add_with_prefix(all, "last.", model_.weights().all());
  add_with_prefix(all, "best.", best_);
  add_with_prefix(all, "optimiser.", optimiser_.state());
  return all;
}

void Trainer::resume(const Checkpoint& checkpoint) {
  if (auto history = checkpoint.restore(state(), settings_.epochs)) {
    history_ = std::move(*history);
    inform("{}: resuming from the checkpoint after epoch {}", name_, history_.done());
  }
}

at::Tensor Trainer::parts(const at::Tensor& coarse, Layers::Mode mode, uint64_t key) {
  if (!model_.card().probabilistic) return model_.parts(coarse, mode);
  Chance chance;
  for (int64_t row = 0; row < 2 * coarse.size(0); ++row)
    chance.streams.push_back(hash_of(settings_.seed, key, row));
  return model_.parts(coarse.repeat({2, 1, 1, 1}), mode, chance);
}

double Trainer::train_epoch(const Examples& train, const Checkpoint& checkpoint) {
  const std::vector<at::Tensor> batches =
      at::tensor(draw_epoch(train.cold_shares, settings_, history_.done()), at::kLong)
          .to(model_.compute().device)
          .split(settings_.batch_size);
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
    const at::Tensor& batch = batches[done];
    const at::Tensor outputs =
        parts(train.coarse.index_select(0, batch), Layers::Mode::kTrain, hash_of(history_.done(), done));
    const at::Tensor loss =
        loss_of(outputs, train.kelvin.index_select(0, batch), settings_, model_.card()).mean();
    loss.backward();
    optimiser_.step(rate);
    loss_sum_.add_(loss.detach(), static_cast<double>(batch.size(0)));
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
  return loss_sum_.item<double>() / static_cast<double>(train.cold_shares.size());
}

double Trainer::validate(const Examples& val) {
  const at::NoGradGuard no_gradients;
  const auto coarse = val.coarse.split(settings_.batch_size);
  const auto kelvin = val.kelvin.split(settings_.batch_size);
  const at::Tensor zero = at::zeros({}, val.kelvin.options().dtype(at::kDouble));
  const LossSums total{zero.clone(), zero.clone()};
  for (size_t batch = 0; batch < coarse.size(); ++batch) {
    const LossSums sums =
        loss_of(parts(coarse[batch], Layers::Mode::kInfer, batch), kelvin[batch], settings_, model_.card());
    total.weighted_errors.add_(sums.weighted_errors);
    total.pixels.add_(sums.pixels);
  }
  return total.mean().item<double>();
}

bool Trainer::fit(const Examples& train, const Examples& val, const Checkpoint& checkpoint) {
  const Interruptions interruptions;
  Stopwatch since_saved;
  double saving_s = 0;
  while (!history_.finished(settings_)) {
    const Stopwatch clock;
    const Epoch epoch{history_.next_rate(settings_), train_epoch(train, checkpoint), validate(val)};
    if (!std::isfinite(epoch.train_loss) || !std::isfinite(epoch.val_loss)) return false;
    const bool best = history_.add(epoch, settings_);
    if (best) best_ = copies_of(model_.weights().all());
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

Tensors Trainer::probe(const Examples& batch) {
  Tensors all{{"coarse", batch.coarse}, {"kelvin", batch.kelvin}};
  add_with_prefix(all, "before.", copies_of(model_.weights().all()));
  all["parts"] = parts(batch.coarse, Layers::Mode::kTrain, 0);
  all["loss"] = loss_of(all["parts"], batch.kelvin, settings_, model_.card()).mean();
  all["loss"].backward();
  for (const auto& [name, tensor] : model_.weights().parameters)
    all["gradient." + name] = tensor.grad().clone();
  optimiser_.step(settings_.learning_rate);
  add_with_prefix(all, "after.", model_.weights().all());
  return all;
}

}  // namespace dart
