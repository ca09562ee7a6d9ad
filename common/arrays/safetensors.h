#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/arrays/array.h"
#include "common/core/file.h"

namespace dart {

/// A safetensors file of float32.
struct Safetensors {
  std::map<std::string, Array> arrays;
  std::map<std::string, std::string> metadata;

  static Safetensors parse(std::string_view bytes, const fs::path& origin);
  [[nodiscard]] std::string bytes() const;
};

}  // namespace dart
