#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/netcdf/netcdf_file.h"

namespace dart {

/// Reads a deflated NetCDF-4 variable from its raw HDF5 chunks. The library inflates under its lock, with
/// zlib; here threads inflate side by side, with libdeflate.
class DeflatedChunks {
 public:
  /// Null for a type or a filter that only the library can read.
  static std::unique_ptr<DeflatedChunks> open(const fs::path& path, const NetcdfVariable& variable,
                                              const std::string& origin);

  DeflatedChunks() = default;
  DeflatedChunks(const DeflatedChunks&) = delete;
  DeflatedChunks& operator=(const DeflatedChunks&) = delete;
  ~DeflatedChunks();

  /// A block of stored values. False if it touches a chunk that is unwritten or unfiltered.
  bool read(const Shape& start, const Shape& count, std::span<double> into) const;

 private:
  using Chunk = std::shared_ptr<const char[]>;
  using CopyRun = void (*)(const char* chunk, size_t chunk_values, bool shuffled, size_t first,
                           std::span<double>);

  [[nodiscard]] Chunk inflate(const Shape& corner) const;
  [[nodiscard]] Chunk inflate_once(const Shape& corner) const;
  void copy_overlap(const char* chunk, const Shape& corner, const Shape& start, const Shape& count,
                    std::span<double> into) const;

  std::string origin_;
  uint64_t serial_ = 0;
  int64_t file_ = -1;  // hid_t
  int64_t dataset_ = -1;
  Shape extents_;  ///< of one chunk
  size_t chunk_bytes_ = 0;
  bool shuffled_ = false;
  CopyRun copy_run_ = nullptr;
};

}  // namespace dart
