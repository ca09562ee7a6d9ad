#include "stages/train/checkpoint.h"

#include <ATen/core/grad_mode.h>

#include "common/core/log.h"

namespace dart {
namespace {

// The file holds its own SHA-256, taken with zeros in its place.
constexpr std::string_view kHashField = R"("sha256":")";
constexpr size_t kHashLength = 64;

size_t hash_position(std::string_view bytes) { return bytes.find(kHashField) + kHashField.size(); }

std::string own_hash(std::string_view bytes) {
  const size_t at = hash_position(bytes);
  const std::string zeros(kHashLength, '0');
  return sha256(std::array<std::string_view, 3>{bytes.substr(0, at), zeros, bytes.substr(at + kHashLength)});
}

}  // namespace

void Checkpoint::save(const Tensors& state, const History& history) const {
  std::string bytes =
      TensorFile{state,
                 {{"key", key}, {"history", Json(history).dump()}, {"sha256", std::string(kHashLength, '0')}}}
          .bytes();
  bytes.replace(hash_position(bytes), kHashLength, own_hash(bytes));
  write_atomically(path, bytes);
}

std::optional<History> Checkpoint::restore(const Tensors& state, int most_epochs) const {
  if (!fs::exists(path)) return std::nullopt;
  const MappedFile mapped(path);
  TensorFile file;
  try {
    file = TensorFile::parse(mapped.bytes(), path);
    if (!file.metadata.contains("sha256") || file.metadata["sha256"] != own_hash(mapped.bytes()))
      throw InputError("its hash");
  } catch (const InputError&) {
    warn("{} is damaged; training starts again", path);
    return std::nullopt;
  }
  if (file.metadata["key"] != key) return std::nullopt;
  History history = Json::parse(file.metadata["history"]);
  if (history.done() + (history.batches_done > 0 ? 1 : 0) > most_epochs) return std::nullopt;
  const at::NoGradGuard no_gradients;
  for (const auto& [name, tensor] : state) tensor.copy_(file.tensors.at(name));
  return history;
}

}  // namespace dart
