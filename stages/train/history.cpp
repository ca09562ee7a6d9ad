#include "stages/train/history.h"

#include <cmath>

#include "common/core/csv.h"

namespace dart {

bool History::add(const Epoch& epoch, const ModelSettings& settings) {
  epochs.push_back(epoch);
  batches_done = 0;
  if (best_epoch == 0 || epoch.val_loss < epochs[best_epoch - 1].val_loss - settings.min_gain)
    best_epoch = done();
  return best_epoch == done();
}

bool History::finished(const ModelSettings& settings) const {
  return done() >= settings.epochs || done() - best_epoch >= settings.patience;
}

double History::next_rate(const ModelSettings& settings) const {
  return std::ldexp(settings.learning_rate,
                    settings.halve_rate_every == 0 ? 0 : -(done() / settings.halve_rate_every));
}

std::string History::csv() const {
  CsvWriter table({"epoch", "train_loss", "val_loss", "learning_rate"});
  for (size_t index = 0; index < epochs.size(); ++index) {
    const Epoch& epoch = epochs[index];
    table.add({std::to_string(index + 1), csv_number(epoch.train_loss), csv_number(epoch.val_loss),
               csv_number(epoch.learning_rate)});
  }
  return table.text();
}

}  // namespace dart
