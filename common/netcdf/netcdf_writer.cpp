#include "common/netcdf/netcdf_writer.h"

#include <fcntl.h>
#include <netcdf.h>
#include <netcdf_mem.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>

#include "common/core/error.h"
#include "common/core/file.h"
#include "common/netcdf/library.h"

namespace dart {
namespace {

class LibraryError : public Error {
 public:
  using Error::Error;
};

void check(int status) {
  if (status == NC_NOERR) return;
  // The library reports any failed write as "HDF error", and leaves the cause in errno.
  const bool lacks_room = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  throw LibraryError("{}", lacks_room ? std::strerror(errno) : nc_strerror(status));
}

/// Runs calls to the library, so that their failure names the file.
void writing(const fs::path& path, const std::function<void()>& write) {
  const auto lock = lock_netcdf();
  errno = 0;
  try {
    write();
  } catch (const LibraryError& error) {
    throw Error("cannot write {}: {}", whole_path(path), error.what());
  }
}

constexpr nc_type type_of(const int16_t*) { return NC_SHORT; }
constexpr nc_type type_of(const int32_t*) { return NC_INT; }
constexpr nc_type type_of(const int64_t*) { return NC_INT64; }
constexpr nc_type type_of(const float*) { return NC_FLOAT; }
constexpr nc_type type_of(const double*) { return NC_DOUBLE; }
constexpr nc_type type_of(const char* const*) { return NC_STRING; }

void put_attributes(int file, int variable, const std::vector<NewAttribute>& attributes) {
  for (const NewAttribute& attribute : attributes) {
    const char* name = attribute.name.c_str();
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, std::string>) {
            if (!value.empty()) check(nc_put_att_text(file, variable, name, value.size(), value.data()));
          } else {
            check(nc_put_att(file, variable, name, type_of(&value), 1, &value));
          }
        },
        attribute.value);
  }
}

void put_content(int file, const NewNetcdf& content) {
  check(nc_set_fill(file, NC_NOFILL, nullptr));
  std::map<std::string, int> dimension_ids;
  for (const auto& [name, size] : content.dimensions)
    check(nc_def_dim(file, name.c_str(), size, &dimension_ids[name]));
  put_attributes(file, NC_GLOBAL, content.attributes);
  for (const NewVariable& variable : content.variables) {
    std::vector<int> dimensions;
    dimensions.reserve(variable.dimensions.size());
    for (const std::string& name : variable.dimensions) dimensions.push_back(dimension_ids.at(name));
    const nc_type type = std::visit([](auto values) { return type_of(values.data()); }, variable.values);
    int id = 0;
    check(nc_def_var(file, variable.name.c_str(), type, static_cast<int>(dimensions.size()),
                     dimensions.data(), &id));
    if (!variable.chunk.empty()) {
      check(nc_def_var_chunking(file, id, NC_CHUNKED, variable.chunk.data()));
      check(nc_def_var_deflate(file, id, 1, 1, 1));
    }
    put_attributes(file, id, variable.attributes);
  }
  check(nc_enddef(file));
  for (int id = 0; const NewVariable& variable : content.variables) {
    std::visit(
        [&](auto values) {
          if (!values.empty()) check(nc_put_var(file, id, static_cast<const void*>(values.data())));
        },
        variable.values);
    ++id;
  }
}

}  // namespace

void NewNetcdf::add_grid(const Grid& grid, const std::string& latitude, const std::string& longitude) {
  const auto add_axis = [&](const std::string& name, std::span<const double> values,
                            const char* standard_name, const char* units, const char* axis) {
    dimensions.emplace_back(name, values.size());
    variables.push_back(
        {name, {name}, values, {{"standard_name", standard_name}, {"units", units}, {"axis", axis}}});
  };
  add_axis(latitude, grid.latitudes, "latitude", "degrees_north", "Y");
  add_axis(longitude, grid.longitudes, "longitude", "degrees_east", "X");
}

std::string NewNetcdf::classic_bytes() const {
  NC_memio image{};
  writing("NetCDF", [&] {
    int file = 0;
    check(nc_create_mem("memory", NC_64BIT_OFFSET, 0, &file));
    put_content(file, *this);
    check(nc_close_memio(file, &image));
  });
  const std::unique_ptr<void, decltype(&std::free)> owner(image.memory, std::free);
  return {static_cast<const char*>(image.memory), image.size};
}

std::string NewNetcdf::netcdf4_bytes() const {
  // Through a file: an image built in memory is padded, and loses the order of its variables.
  const TemporaryFolder scratch;
  const fs::path path = scratch.path() / "new.nc";
  NetcdfStream(*this, path).finish();
  return read_file(path);
}

NetcdfStream::NetcdfStream(const NewNetcdf& content, const fs::path& path) : path_(path) {
  writing(path_, [&] {
    check(nc_create(LibraryPath(path, O_RDWR | O_CREAT).c_str(), NC_NETCDF4, &file_));
    put_content(file_, content);
  });
}

NetcdfStream::~NetcdfStream() {
  const auto lock = lock_netcdf();
  if (file_ >= 0) nc_abort(file_);
}

void NetcdfStream::put(const std::string& variable, Shape start, std::span<const float> values) const {
  writing(path_, [&] {
    int id = 0;
    int rank = 0;
    std::array<int, NC_MAX_VAR_DIMS> dimensions{};
    check(nc_inq_varid(file_, variable.c_str(), &id));
    check(nc_inq_var(file_, id, nullptr, nullptr, &rank, dimensions.data(), nullptr));
    Shape count(rank, 1);
    for (size_t axis = start.size(); axis < count.size(); ++axis)
      check(nc_inq_dimlen(file_, dimensions.at(axis), &count[axis]));
    start.resize(rank);
    if (element_count(count) != values.size())
      throw Error("{} values do not fill a step of '{}'", values.size(), variable);
    check(nc_put_vara_float(file_, id, start.data(), count.data(), values.data()));
  });
}

void NetcdfStream::finish() {
  writing(path_, [&] { check(nc_close(std::exchange(file_, -1))); });
}

}  // namespace dart
