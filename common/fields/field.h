#pragma once

#include <array>
#include <functional>
#include <map>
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

  /// Only for a source in a map projection, whose `grid` counts cells: takes a map to the grid it was cut
  /// for.
  std::function<Array(const Array&)> reproject;
  std::optional<double> satellite_longitude;  ///< of a geostationary projection
};

/// The map of a cut, from blocks of the source. `read_block` gets the first row and column and the count of
/// each, and gives the values row after row, or column after column if `transposed`.
Array read_cut(const Cut& cut, bool transposed,
               const std::function<std::vector<float>(size_t, size_t, size_t, size_t)>& read_block);

/// Evenly spaced cells in a map projection.
struct ProjectedGrid {
  std::string crs;                                  ///< as WKT, a PROJ string or an EPSG code
  std::map<std::string, std::string> grid_mapping;  ///< CF's attributes, if there is no `crs`
  std::string units;                                ///< of x and y; empty for the projection's own
  size_t rows = 0;
  size_t columns = 0;

  /// A cell's centre is at x = [0] + [1] column + [2] row, and y = [3] + [4] column + [5] row.
  std::array<double, 6> affine{};

  /// GRIB gives the first cell's longitude and latitude in place of [0] and [3].
  std::optional<std::array<double, 2>> first_cell;

  auto operator<=>(const ProjectedGrid&) const = default;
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
  std::string group;             ///< of NetCDF-4 or HDF5, like "Grid/"
  std::string statistic_origin;  ///< for messages, like "cell_methods 'time: mean'"
  std::string level_type;        ///< ecCodes' typeOfLevel, where the file gives it
  double level =
      0;  ///< off pressure levels, in the units of `level_type`: a height in m, a layer's top in Pa
  std::optional<double> satellite_longitude;  ///< in degrees east, where the file says
  std::string producer;                       ///< the institution, where the file says
};

/// What a map is over time.
enum class Statistic : char {
  kNone,  ///< an instant, or the file does not say
  kMean,
  kSum,
  kOther,  ///< such as a maximum
};

/// Of ecCodes' stepType, like instant, accum or avgua.
Statistic statistic_of_step_type(std::string_view step_type);

/// The interval that a total or a mean covers.
struct Period {
  Time start;
  Time end;

  [[nodiscard]] std::chrono::seconds length() const { return end - start; }
  bool operator==(const Period&) const = default;
};

struct FieldKey {
  double level_hpa = 0;      ///< 0 off pressure levels
  std::optional<Time> time;  ///< at which the map is valid
  std::optional<Time> run;   ///< the start of its forecast
  std::optional<int> member;
  bool preliminary = false;  ///< ERA5T
  std::optional<Period> period;
  Statistic statistic = Statistic::kNone;
};

/// Whether the map stands for more than a day, as a monthly mean does.
bool spans_days(const FieldKey& key);

/// For messages, like "a mean over 744 h (cell_methods 'time: mean')".
std::string describe_statistic(const FieldSource& source, const FieldKey& key);

/// Throws for totals without a period at several lead times: they may count from the run's start or from the
/// step before.
void refuse_unbounded_totals(const FieldSource& source, std::span<const FieldKey> keys);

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

  /// Cuts a source that is in a map projection. Without it such a source is refused.
  std::function<std::shared_ptr<const Cut>(const ProjectedGrid&, const std::string& origin)> project;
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

/// The first date in a name, year first, with the clock that follows it: 2018.09.09, 20190610-000000 or
/// 20191229-S210000. Seconds are dropped.
std::optional<ParsedTime> time_in_name(const std::string& name);

bool is_all_missing(std::span<const float> values);

/// The largest difference between two maps where both have a value.
double largest_difference(std::span<const float> first, std::span<const float> second);

}  // namespace dart
