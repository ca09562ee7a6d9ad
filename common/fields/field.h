#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/arrays/grid.h"
#include "common/core/file.h"
#include "common/core/time.h"

// Any file of gridded data, seen as a list of maps. Formats differ only in how they list them.
namespace dart {

/// The part of a source's grid that spans a box, in our order and the box's longitudes.
struct Cut {
  Grid grid;
  std::vector<size_t> rows;  ///< the source's index of each
  std::vector<size_t> columns;
  Box source_bounds;
};

/// Takes axes in either direction and any longitude convention. Where the source does not reach the box,
/// the cut stops at its edge.
Cut cut_out(const std::vector<double>& latitudes, const std::vector<double>& longitudes, const Box& box,
            const std::string& origin);

/// What the maps of one variable in one file have in common.
struct FieldSource {
  fs::path file;       ///< as the user named it: the archive, for a member of one
  std::string origin;  ///< for messages
  std::string variable;
  std::string standard_name;
  std::string units;
  std::string comment;  ///< the file's remark on its data
  std::shared_ptr<const Cut> cut;
};

struct FieldKey {
  double level_hpa = 0;  ///< 0 off pressure levels
  std::optional<Time> time;
  std::optional<Time> run;
  std::optional<int> member;
  bool preliminary = false;  ///< ERA5T
};

struct Field {
  std::shared_ptr<const FieldSource> source;
  FieldKey key;
  std::function<Array()> read;  ///< on the cut's grid; safe from any thread
};

/// Which maps to list. `variable` is asked before a source has its cut, so that others cost nothing.
struct FieldFilter {
  Box box;
  std::function<bool(const FieldSource&)> variable;
  std::function<bool(const FieldSource&, const FieldKey&)> map;
};

/// A file to scan. `path` differs from `file` for a copy in a temporary folder, which `keep` holds.
struct FieldFile {
  fs::path file;
  fs::path path;
  std::string origin;
  std::shared_ptr<const TemporaryFolder> keep;

  static FieldFile at(const fs::path& file) { return {file, file, file.string(), nullptr}; }
};

/// Lists the maps in a NetCDF file, whatever its axes are called and however they are ordered.
std::vector<Field> scan_netcdf(const FieldFile& file, const FieldFilter& filter);

/// The first bytes of a file, by which its format is told.
std::string file_start(const fs::path& path);

bool is_all_missing(std::span<const float> values);

/// The largest difference between two maps where both have a value.
double largest_difference(std::span<const float> first, std::span<const float> second);

}  // namespace dart
