#pragma once

#include <mutex>
#include <optional>

#include "common/core/file.h"

namespace dart {

/// Neither NetCDF-C nor HDF5 is thread-safe: every call to either holds this.
std::unique_lock<std::recursive_mutex> lock_netcdf();

/// A path as NetCDF-C must be given it. The library takes a backslash for a slash, and brackets and the like
/// for parts of an address, so such a file goes by its descriptor.
class LibraryPath {
 public:
  /// `flags` as for open(2).
  LibraryPath(const fs::path& path, int flags);

  [[nodiscard]] const char* c_str() const { return name_.c_str(); }

 private:
  std::optional<Descriptor> file_;
  std::string name_;
};

}  // namespace dart
