#include "common/arrays/npy.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <xtensor/io/xnpy.hpp>

#include "common/core/error.h"

namespace dart {

// Only xtensor's header routines are used: its loader allocates whatever a header claims, and cannot
// read one scene of a large file.
std::string npy_header(const Shape& shape) {
  std::ostringstream header;
  xt::detail::write_header(header, "<f4", false, shape);
  return header.str();
}

NpyFile::NpyFile(const fs::path& path) : file_(path, O_RDONLY) {
  constexpr size_t kLongestHeader = 1024;
  std::string start(kLongestHeader, '\0');
  start.resize(std::max<ssize_t>(0, ::pread(file_.get(), start.data(), start.size(), 0)));
  std::istringstream stream(start);
  stream.exceptions(std::ios::failbit);
  std::string type;
  bool fortran_order = false;
  try {
    unsigned char major = 0;
    unsigned char minor = 0;
    xt::detail::read_magic(stream, &major, &minor);
    if (major != 1) throw Error("version {}", major);
    xt::detail::parse_header(xt::detail::read_header_1_0(stream), type, &fortran_order, shape_);
  } catch (const std::exception& error) {
    throw InputError("{} is not an NPY file that can be read ({})", path, error.what());
  }
  if ((type != "<f4" && type != "<f8") || fortran_order) {
    throw InputError("{} holds {}{}; save it as numpy.ascontiguousarray(values, 'float32')", path, type,
                     fortran_order ? " in Fortran order" : "");
  }
  doubles_ = type == "<f8";
  data_offset_ = static_cast<size_t>(stream.tellg());
  double bytes = doubles_ ? sizeof(double) : sizeof(float);
  for (const size_t extent : shape_) bytes *= static_cast<double>(extent);
  if (bytes != static_cast<double>(fs::file_size(path) - data_offset_)) {
    throw InputError("{} is cut off or corrupt: its size does not fit its shape {}", path, shape_);
  }
}

NpyFile::NpyFile(const fs::path& path, const Shape& expected) : NpyFile(path) {
  if (shape_ != expected) {
    throw InputError("{} has the shape {}, not {}; rerun the stage that writes it", path, shape_, expected);
  }
}

void NpyFile::read(size_t first, std::span<float> into) const {
  const auto read_as = [&]<class T>(std::span<T> values) {
    file_.read(data_offset_ + first * sizeof(T),
               {reinterpret_cast<char*>(values.data()), values.size_bytes()});
  };
  if (doubles_) {
    std::vector<double> wide(into.size());
    read_as(std::span(wide));
    std::ranges::transform(wide, into.begin(), [](double value) { return static_cast<float>(value); });
  } else {
    read_as(into);
  }
}

Array read_npy(const fs::path& path, const Shape& expected) {
  const NpyFile file(path, expected);
  Array array(expected);
  file.read(0, array.values);
  return array;
}

}  // namespace dart
