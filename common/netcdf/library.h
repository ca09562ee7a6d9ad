#pragma once

#include <mutex>

namespace dart {

/// Neither NetCDF-C nor HDF5 is thread-safe: every call to either holds this.
std::unique_lock<std::recursive_mutex> lock_netcdf();

}  // namespace dart
