#include "common/core/seal.h"

#include <array>

#include "common/core/error.h"
#include "common/core/file.h"
#include "common/core/sha256.h"

namespace dart {
namespace {

/// npos if there is no room for a seal.
size_t seal_position(std::string_view bytes) {
  const std::string key = fmt::format("\"{}\":", kSealKey);
  const size_t found = bytes.find(key);
  const size_t quote = found == std::string_view::npos ? found : bytes.find('"', found + key.size());
  return quote == std::string_view::npos || quote + 1 + blank_seal().size() > bytes.size()
             ? std::string_view::npos
             : quote + 1;
}

std::string hash_around(std::string_view bytes, size_t at) {
  const std::string zeros = blank_seal();
  return sha256(std::array<std::string_view, 3>{bytes.substr(0, at), zeros, bytes.substr(at + zeros.size())});
}

}  // namespace

std::string sealed(std::string bytes) {
  const size_t at = seal_position(bytes);
  bytes.replace(at, blank_seal().size(), hash_around(bytes, at));
  return bytes;
}

bool has_seal(std::string_view bytes) { return bytes.contains(kSealKey); }

bool is_sealed(std::string_view bytes) {
  const size_t at = seal_position(bytes);
  return at != std::string_view::npos && bytes.substr(at).starts_with(hash_around(bytes, at));
}

}  // namespace dart
