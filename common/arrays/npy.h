#pragma once

#include <span>
#include <string>

#include "common/arrays/array.h"
#include "common/core/file.h"

namespace dart {

/// The header of an NPY file of little-endian float32; the values follow it as they lie in memory.
std::string npy_header(const Shape& shape);

/// An NPY file of float32 or float64 in C order, whose size matches its header.
class NpyFile {
 public:
  explicit NpyFile(const fs::path& path);

  /// Refuses any other shape.
  NpyFile(const fs::path& path, const Shape& expected);

  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// Copies out values from the flat index `first` on.
  void read(size_t first, std::span<float> into) const;

 private:
  Descriptor file_;
  Shape shape_;
  size_t data_offset_ = 0;
  bool doubles_ = false;
};

Array read_npy(const fs::path& path, const Shape& expected);

}  // namespace dart
