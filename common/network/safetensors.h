#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "common/core/file.h"

namespace dart {

using Tensors = std::map<std::string, at::Tensor>;

/// A safetensors file of float32.
struct TensorFile {
  Tensors tensors;
  std::map<std::string, std::string> metadata;

  /// The tensors come back on the CPU.
  static TensorFile parse(std::string_view bytes, const fs::path& origin);

  /// From tensors on any device and in any memory layout.
  [[nodiscard]] std::string bytes() const;
};

}  // namespace dart
