#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/arrays/array.h"
#include "common/core/file.h"

namespace dart {

/// The header of a safetensors file of any types.
struct SafetensorsIndex {
  struct Entry {
    std::string name;
    std::string dtype;
    Shape shape;
    size_t begin = 0;  ///< in the file
    size_t end = 0;
  };

  size_t header_end = 0;
  std::vector<Entry> entries;  ///< in the order of their data, which fill the rest of the file
  std::map<std::string, std::string> metadata;

  static SafetensorsIndex parse(std::string_view bytes, const fs::path& origin);
};

/// A safetensors file of float32.
struct Safetensors {
  std::map<std::string, Array> arrays;
  std::map<std::string, std::string> metadata;

  static Safetensors parse(std::string_view bytes, const fs::path& origin);
  [[nodiscard]] std::string bytes() const;
};

}  // namespace dart
