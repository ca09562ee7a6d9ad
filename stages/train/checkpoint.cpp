#include "stages/train/checkpoint.h"

#include "common/core/log.h"
#include "common/core/seal.h"

namespace dart {

void Checkpoint::save(const Tensors& state, const History& history) const {
  write_atomically(
      path, sealed(to_safetensors(state,
                                  {{"key", key}, {"history", Json(history).dump()}, {kSealKey, blank_seal()}})
                       .bytes()));
}

std::optional<History> Checkpoint::restore(const Tensors& state, int most_epochs) const {
  if (!fs::exists(path)) return std::nullopt;
  const MappedFile mapped(path);
  if (!is_sealed(mapped.bytes())) {
    warn("{} is damaged; training starts again", path);
    return std::nullopt;
  }
  Safetensors file = Safetensors::parse(mapped.bytes(), path);
  if (file.metadata["key"] != key) return std::nullopt;
  History history = Json::parse(file.metadata["history"]);
  if (history.done() + (history.batches_done > 0 ? 1 : 0) > most_epochs) return std::nullopt;
  load_tensors(state, file, path);
  return history;
}

}  // namespace dart
