#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/arrays/array.h"
#include "common/core/file.h"

namespace dart {

class DeflatedChunks;

struct Attributes {
  std::map<std::string, std::string> texts;
  std::map<std::string, std::vector<double>> numbers;
  std::set<std::string> integers;  ///< the names of the numbers that have an integer type

  /// Empty if absent.
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] double number(const std::string& name, double otherwise) const;
};

struct NetcdfVariable {
  int id = 0;
  int type = 0;  ///< an nc_type
  std::string name;
  std::vector<std::string> dimensions;
  Shape shape;
  Attributes attributes;
  std::string group;  ///< like "Grid/"; empty at the root
  int group_id = 0;

  [[nodiscard]] std::string path() const { return group + name; }
  [[nodiscard]] bool is_text() const;
};

/// Whether the first bytes are those of NetCDF, classic or HDF5.
bool is_netcdf(std::string_view start);

/// A file so named that is not NetCDF is a broken download, and no stray note or script.
inline bool has_netcdf_name(const fs::path& file) {
  return file.extension() == ".nc" || file.extension() == ".nc4";
}

/// A NetCDF file open for reading, from any thread. Every fault in it is an InputError.
class NetcdfFile {
 public:
  /// Messages call it `origin`, or by its path.
  explicit NetcdfFile(const fs::path& path, const std::string& origin = "");
  NetcdfFile(const NetcdfFile&) = delete;
  NetcdfFile& operator=(const NetcdfFile&) = delete;
  ~NetcdfFile();

  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] const Attributes& attributes() const { return attributes_; }
  [[nodiscard]] const std::vector<NetcdfVariable>& variables() const { return variables_; }

  /// By its path, or else by its name in any group.
  [[nodiscard]] const NetcdfVariable* find(std::string_view name) const;
  [[nodiscard]] const NetcdfVariable& variable(std::string_view name) const;

  /// What an attribute of `from` refers to: a path, or a name in its group or the nearest above.
  [[nodiscard]] const NetcdfVariable* resolve(std::string_view reference, const NetcdfVariable& from) const;

  /// A block of values, unpacked, with NaN for fill and for those outside the valid range. T is float or
  /// double.
  template <class T>
  [[nodiscard]] std::vector<T> read(const NetcdfVariable& variable, const Shape& start,
                                    const Shape& count) const;

  /// A whole coordinate. Text such as "0005" reads as its number.
  [[nodiscard]] std::vector<double> read_coordinate(const NetcdfVariable& variable) const;

  /// A whole variable that `is_text`.
  [[nodiscard]] std::vector<std::string> read_texts(const NetcdfVariable& variable) const;

 private:
  void check(int status) const;
  void describe(int group_id, const std::string& group);
  [[nodiscard]] Attributes read_attributes(int group_id, int variable_id) const;
  void check_classic_length() const;
  void check_coordinate_size(const NetcdfVariable& variable) const;
  [[nodiscard]] std::vector<double> read_stored(const NetcdfVariable& variable, const Shape& start,
                                                const Shape& count) const;
  [[nodiscard]] const DeflatedChunks* chunks_of(const NetcdfVariable& variable) const;

  fs::path path_;
  std::string origin_;
  int id_ = -1;
  Attributes attributes_;
  std::vector<NetcdfVariable> variables_;
  mutable std::map<std::pair<int, int>, std::unique_ptr<DeflatedChunks>> chunks_;
};

/// The file, kept open among the last few that were asked for.
std::shared_ptr<const NetcdfFile> open_netcdf(const fs::path& path, const std::string& origin = "");

}  // namespace dart
