#include "common/netcdf/library.h"

#include <hdf5.h>

namespace dart {

std::unique_lock<std::recursive_mutex> lock_netcdf() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // HDF5 prints its own stack trace on an error unless each thread tells it not to.
  [[maybe_unused]] thread_local const herr_t kSilenced = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

LibraryPath::LibraryPath(const fs::path& path, int flags) : name_(fs::absolute(path)) {
  if (name_.find_first_of("\\[]#?") != std::string::npos || name_.contains(":/"))
    name_ = "/proc/self/fd/" + std::to_string(file_.emplace(path, flags).get());
}

}  // namespace dart
