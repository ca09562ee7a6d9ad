#include "common/netcdf/netcdf_file.h"

#include <fcntl.h>
#include <netcdf.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/netcdf/deflated_chunks.h"
#include "common/netcdf/library.h"
#include "common/netcdf/packing.h"

namespace dart {
namespace {

constexpr double kMostValuesInOneRead = 2e8;
constexpr double kLongestCoordinate = 2e7;
constexpr size_t kLongestAttribute = 10'000'000;
constexpr int kDeepestGroup = 32;

using Name = std::array<char, NC_MAX_NAME + 1>;

/// In floating point, which a hostile shape cannot overflow.
double count_of(const Shape& shape) {
  double count = 1;
  for (const size_t extent : shape) count *= static_cast<double>(extent);
  return count;
}

void refuse_archive(const fs::path& path, const std::string& origin) {
  const MappedFile file(path);
  const bool is_zip = file.bytes().starts_with("PK\3\4");
  if (is_zip || file.bytes().starts_with("\x1f\x8b"))
    throw InputError("{} is a {}, not NetCDF; unpack it", origin, is_zip ? "zip" : "gzip");
}

}  // namespace

std::string Attributes::text(const std::string& name) const {
  const auto found = texts.find(name);
  return found == texts.end() ? "" : found->second;
}

double Attributes::number(const std::string& name, double otherwise) const {
  const auto found = numbers.find(name);
  return found == numbers.end() ? otherwise : found->second.front();
}

bool NetcdfVariable::is_text() const { return type == NC_STRING || type == NC_CHAR; }

bool is_netcdf(std::string_view start) { return start.starts_with("CDF") || start.starts_with("\x89HDF"); }

NetcdfFile::NetcdfFile(const fs::path& path, const std::string& origin)
    : path_(fs::absolute(path)), origin_(origin.empty() ? path.string() : origin) {
  const auto lock = lock_netcdf();
  size_t buffer_bytes = 1 << 15;  // for a classic file; the default costs two system calls for each 8 kB
  const int status = nc__open(LibraryPath(path_, O_RDONLY).c_str(), NC_NOWRITE, &buffer_bytes, &id_);
  if (status == NC_ENOTNC) refuse_archive(path_, origin_);
  check(status);
  try {
    attributes_ = read_attributes(id_, NC_GLOBAL);
    describe(id_, "");
    check_classic_length();
  } catch (...) {
    nc_close(id_);
    throw;
  }
}

NetcdfFile::~NetcdfFile() {
  const auto lock = lock_netcdf();
  chunks_.clear();
  nc_close(id_);
}

void NetcdfFile::check(int status) const {
  if (status != NC_NOERR) {
    throw InputError("{} cannot be read ({}); if it is cut off or corrupt, get it again", origin_,
                     nc_strerror(status));
  }
}

Attributes NetcdfFile::read_attributes(int group_id, int variable_id) const {
  Attributes attributes;
  int count = 0;
  check(nc_inq_varnatts(group_id, variable_id, &count));
  for (int index = 0; index < count; ++index) {
    Name name{};
    nc_type type = NC_NAT;
    size_t length = 0;
    check(nc_inq_attname(group_id, variable_id, index, name.data()));
    check(nc_inq_att(group_id, variable_id, name.data(), &type, &length));
    if (length == 0 || length > kLongestAttribute) continue;
    if (type == NC_CHAR) {
      std::string text(length, '\0');
      check(nc_get_att_text(group_id, variable_id, name.data(), text.data()));
      attributes.texts[name.data()] = trim(text);
    } else if (type == NC_STRING) {
      std::vector<char*> texts(length);
      check(nc_get_att_string(group_id, variable_id, name.data(), texts.data()));
      std::string joined;
      for (const char* text : texts) joined.append(text != nullptr ? text : "").push_back(' ');
      attributes.texts[name.data()] = trim(joined);
      nc_free_string(length, texts.data());
    } else if (type < NC_STRING) {
      auto& values = attributes.numbers[name.data()];
      values.resize(length);
      if (type != NC_FLOAT && type != NC_DOUBLE) attributes.integers.insert(name.data());
      check(nc_get_att_double(group_id, variable_id, name.data(), values.data()));
    }
  }
  return attributes;
}

void NetcdfFile::describe(int group_id, const std::string& group) {
  if (std::ranges::count(group, '/') > kDeepestGroup)
    throw InputError("{}: its groups nest deeper than the limit of {}", origin_, kDeepestGroup);
  int count = 0;
  check(nc_inq_nvars(group_id, &count));
  for (int id = 0; id < count; ++id) {
    NetcdfVariable& variable = variables_.emplace_back();
    Name name{};
    int rank = 0;
    check(nc_inq_var(group_id, id, name.data(), &variable.type, &rank, nullptr, nullptr));
    variable.id = id;
    variable.name = name.data();
    variable.attributes = read_attributes(group_id, id);
    variable.group = group;
    variable.group_id = group_id;
    std::vector<int> dimensions(rank);
    check(nc_inq_vardimid(group_id, id, dimensions.data()));
    for (const int dimension : dimensions) {
      check(nc_inq_dim(group_id, dimension, name.data(), &variable.shape.emplace_back()));
      variable.dimensions.emplace_back(name.data());
    }
  }
  check(nc_inq_grps(group_id, &count, nullptr));
  std::vector<int> children(count);
  check(nc_inq_grps(group_id, nullptr, children.data()));
  for (const int child : children) {
    Name name{};
    check(nc_inq_grpname(child, name.data()));
    describe(child, group + name.data() + "/");
  }
}

// The library reads zeros past the end of a classic file, which unpack to plausible values. A whole
// file is at least as long as its data and the header that the format prescribes for them.
void NetcdfFile::check_classic_length() const {
  int format = 0;
  check(nc_inq_format(id_, &format));
  if (format == NC_FORMAT_NETCDF4 || format == NC_FORMAT_NETCDF4_CLASSIC) return;
  const double word = format == NC_FORMAT_CDF5 ? 8 : 4;
  const auto padded = [](size_t bytes) { return static_cast<double>(bytes + (4 - bytes % 4) % 4); };
  const auto named = [&](std::string_view name) { return word + padded(name.size()); };
  const auto size_of = [&](nc_type type) {
    size_t bytes = 0;
    check(nc_inq_type(id_, type, nullptr, &bytes));
    return bytes;
  };
  const auto attribute_list = [&](int variable_id) {
    double bytes = 4 + word;
    Name name{};
    for (int index = 0; nc_inq_attname(id_, variable_id, index, name.data()) == NC_NOERR; ++index) {
      nc_type type = NC_NAT;
      size_t length = 0;
      check(nc_inq_att(id_, variable_id, name.data(), &type, &length));
      bytes += named(name.data()) + 4 + word + padded(length * size_of(type));
    }
    return bytes;
  };
  double least = 12 + 3 * word + attribute_list(NC_GLOBAL);
  Name name{};
  for (int id = 0; nc_inq_dimname(id_, id, name.data()) == NC_NOERR; ++id) least += named(name.data()) + word;
  for (const NetcdfVariable& variable : variables_) {
    least += named(variable.name) + word * static_cast<double>(variable.shape.size() + 2) +
             attribute_list(variable.id) + (format == NC_FORMAT_CLASSIC ? 8 : 12) +
             count_of(variable.shape) * static_cast<double>(size_of(variable.type));
  }
  if (static_cast<double>(fs::file_size(path_)) < least) {
    throw InputError("{} is cut off: it has {} bytes of at least {:.0f}; get it again", origin_,
                     fs::file_size(path_), least);
  }
}

const NetcdfVariable* NetcdfFile::find(std::string_view name) const {
  auto found = std::ranges::find(variables_, name, &NetcdfVariable::path);
  if (found == variables_.end()) found = std::ranges::find(variables_, name, &NetcdfVariable::name);
  return found == variables_.end() ? nullptr : &*found;
}

const NetcdfVariable* NetcdfFile::resolve(std::string_view reference, const NetcdfVariable& from) const {
  if (reference.empty()) return nullptr;
  const std::string path =
      reference.contains('/') ? (fs::path("/" + from.group) / reference).lexically_normal().string().substr(1)
                              : "";
  const NetcdfVariable* nearest = nullptr;
  for (const NetcdfVariable& variable : variables_) {
    const bool is_meant = path.empty() ? variable.name == reference && from.group.starts_with(variable.group)
                                       : variable.path() == path;
    if (is_meant && (nearest == nullptr || variable.group.size() > nearest->group.size()))
      nearest = &variable;
  }
  return nearest;
}

const NetcdfVariable& NetcdfFile::variable(std::string_view name) const {
  if (const NetcdfVariable* found = find(name)) return *found;
  throw InputError("{} has no variable '{}'", origin_, name);
}

const DeflatedChunks* NetcdfFile::chunks_of(const NetcdfVariable& variable) const {
  const auto lock = lock_netcdf();
  const auto [entry, is_new] = chunks_.try_emplace({variable.group_id, variable.id});
  int deflated = 0;
  if (is_new && variable.shape.size() >= 2 &&
      nc_inq_var_deflate(variable.group_id, variable.id, nullptr, &deflated, nullptr) == NC_NOERR &&
      deflated != 0) {
    entry->second = DeflatedChunks::open(path_, variable, origin_);
  }
  return entry->second.get();
}

std::vector<double> NetcdfFile::read_stored(const NetcdfVariable& variable, const Shape& start,
                                            const Shape& count) const {
  const DeflatedChunks* chunks = chunks_of(variable);
  std::vector<double> stored(element_count(count));
  if (!stored.empty() && (chunks == nullptr || !chunks->read(start, count, stored))) {
    const auto lock = lock_netcdf();
    check(nc_get_vara_double(variable.group_id, variable.id, start.data(), count.data(), stored.data()));
  }
  return stored;
}

template <class T>
std::vector<T> NetcdfFile::read(const NetcdfVariable& variable, const Shape& start,
                                const Shape& count) const {
  if (start.size() != variable.shape.size()) {
    throw InputError("{}: '{}' has {} dimensions, not {}", origin_, variable.name, variable.shape.size(),
                     start.size());
  }
  if (count_of(count) > kMostValuesInOneRead) {
    throw InputError("{}: {:.0f} values of '{}' are over the limit of {:.0f} for one field", origin_,
                     count_of(count), variable.name, kMostValuesInOneRead);
  }
  const Packing packing(variable, Packing::Kind::kData, origin_);
  if constexpr (std::is_same_v<T, float>) {
    if (variable.type == NC_FLOAT && chunks_of(variable) == nullptr) {
      std::vector<float> values(element_count(count));
      {
        const auto lock = lock_netcdf();
        check(nc_get_vara_float(variable.group_id, variable.id, start.data(), count.data(), values.data()));
      }
      packing.unpack(values);
      return values;
    }
  }
  std::vector<double> stored = read_stored(variable, start, count);
  packing.unpack(stored);
  return {stored.begin(), stored.end()};
}

template std::vector<float> NetcdfFile::read(const NetcdfVariable&, const Shape&, const Shape&) const;
template std::vector<double> NetcdfFile::read(const NetcdfVariable&, const Shape&, const Shape&) const;

void NetcdfFile::check_coordinate_size(const NetcdfVariable& variable) const {
  if (count_of(variable.shape) > kLongestCoordinate) {
    throw InputError("{}: the coordinate '{}' is over the limit of {:.0f} values", origin_, variable.name,
                     kLongestCoordinate);
  }
}

std::vector<double> NetcdfFile::read_coordinate(const NetcdfVariable& variable) const {
  std::vector<double> values;
  if (variable.is_text()) {
    for (const std::string& text : read_texts(variable))
      values.push_back(parse_number(text).value_or(kUndefined));
    return values;
  }
  check_coordinate_size(variable);
  values = read_stored(variable, Shape(variable.shape.size(), 0), variable.shape);
  Packing(variable, Packing::Kind::kCoordinate, origin_).unpack(values);
  return values;
}

std::vector<std::string> NetcdfFile::read_texts(const NetcdfVariable& variable) const {
  check_coordinate_size(variable);
  const auto lock = lock_netcdf();
  const size_t count = element_count(variable.shape);
  std::vector<std::string> values;
  if (variable.type == NC_STRING) {
    std::vector<char*> texts(count);
    check(nc_get_var_string(variable.group_id, variable.id, texts.data()));
    for (const char* text : texts) values.emplace_back(text != nullptr ? text : "");
    nc_free_string(count, texts.data());
  } else {
    std::string letters(count, '\0');
    check(nc_get_var_text(variable.group_id, variable.id, letters.data()));
    const size_t width = variable.shape.empty() ? 1 : variable.shape.back();
    for (size_t at = 0; at < count; at += width) values.push_back(letters.substr(at, width));
  }
  return values;
}

std::shared_ptr<const NetcdfFile> open_netcdf(const fs::path& path, const std::string& origin) {
  constexpr size_t kKeptOpen = 16;
  // Never destroyed: HDF5 shuts itself down at exit, before a static's destructor could close them.
  static auto& recent = *new std::deque<std::pair<fs::path, std::shared_ptr<const NetcdfFile>>>;
  const auto lock = lock_netcdf();
  for (const auto& [known, file] : recent) {
    if (known.native() == path.native()) return file;
  }
  recent.emplace_front(path, std::make_shared<const NetcdfFile>(path, origin));
  if (recent.size() > kKeptOpen) recent.pop_back();
  return recent.front().second;
}

}  // namespace dart
