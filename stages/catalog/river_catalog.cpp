#include "stages/catalog/river_catalog.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/fields/field.h"
#include "common/netcdf/netcdf_file.h"
#include "common/sources/field_files.h"

namespace dart {
namespace {

FieldFile join_pieces(const fs::path& whole, const std::map<int, fs::path>& pieces, const fs::path& scratch) {
  const auto folder = std::make_shared<const TemporaryFolder>(scratch);
  const fs::path joined = folder->path() / "joined.nc";
  inform("joining {} pieces of {}", pieces.size(), whole);
  FileWriter out(joined);
  int expected = std::min(1, pieces.begin()->first);
  for (const auto& [number, piece] : pieces) {
    if (number != expected++) throw InputError("{}.part{} is missing; download it", whole, expected - 1);
    read_in_pieces(piece, [&](std::string_view bytes) { out.write(bytes); });
  }
  out.finish();
  return {whole, joined,
          fmt::format("{} (joined from {} pieces; is the last one missing?)", whole, pieces.size()), folder};
}

std::vector<FieldFile> catalog_files(const std::vector<fs::path>& files, const fs::path& scratch) {
  static const std::regex kPiece(R"(\.part(\d{1,4}))");
  std::map<fs::path, std::map<int, fs::path>> pieces;
  std::vector<FieldFile> catalogs;
  for (const fs::path& file : files) {
    const std::string extension = file.extension();
    if (std::smatch match; std::regex_match(extension, match, kPiece)) {
      pieces[fs::path(file).replace_extension()][std::stoi(match[1])] = file;
      continue;
    }
    const std::vector<FieldFile> members = unpacked(file, scratch);
    for (const FieldFile& member : members) {
      const bool is_alone = files.size() == 1 && members.size() == 1;
      if (is_alone || has_netcdf_name(member.path) || is_netcdf(file_start(member.path)))
        catalogs.push_back(member);
    }
  }
  for (const auto& [whole, parts] : pieces) {
    if (std::ranges::count(files, whole) == 0) catalogs.push_back(join_pieces(whole, parts, scratch));
  }
  if (catalogs.empty()) throw InputError("catalog.path has no NetCDF file, packed or plain; check it");
  return catalogs;
}

/// The nodes from `low` to `high`. A box that falls between two nodes lies in the cell of the nearer.
std::vector<size_t> nodes_within(const std::vector<double>& axis, double low, double high) {
  std::vector<size_t> nodes;
  for (size_t node = 0; node < axis.size(); ++node) {
    if (axis[node] >= low - kSamePlace && axis[node] <= high + kSamePlace) nodes.push_back(node);
  }
  if (const auto nearest = nearest_node(axis, (low + high) / 2); nearest && nodes.empty())
    nodes.push_back(*nearest);
  return nodes;
}

bool river_touches(const Field& field, const Box& box) {
  const Cut& cut = *field.source->cut;
  const auto rows = nodes_within(cut.grid.latitudes, box.south, box.north);
  const auto columns = nodes_within(cut.grid.longitudes, box.west, box.east);
  if (rows.empty() || columns.empty()) {
    throw InputError("the region ({}) is outside {}, which covers {}", box.describe(), field.source->origin,
                     cut.source_bounds.describe());
  }
  const Array map = field.read();
  // Outside a river the value is 0 or fill, which reads as NaN.
  return std::ranges::any_of(rows, [&](size_t row) {
    return std::ranges::any_of(columns, [&](size_t column) { return map.plane(row)[column] > 0; });
  });
}

}  // namespace

std::set<Time> find_river_times(const std::vector<fs::path>& files, const Box& box,
                                const std::set<Time>& steps, const fs::path& scratch, int threads) {
  std::vector<Field> fields;
  for (const FieldFile& file : catalog_files(files, scratch)) {
    bool has_rivers = false;
    const auto is_river_map = [&](const FieldSource& source) {
      const bool wanted =
          source.variable == "shapemap" || source.variable == "shape" || source.variable == "ar_binary_tag";
      has_rivers |= wanted;
      return wanted;
    };
    const auto is_step = [&](const FieldSource& source, const FieldKey& key) {
      if (!key.time)
        throw InputError("{}: '{}' has no time coordinate; add one", source.origin, source.variable);
      if (spans_days(key)) {
        throw InputError("{}: '{}' is {}, not the rivers of one time; give the catalog itself", source.origin,
                         source.variable, describe_statistic(source, key));
      }
      return steps.contains(*key.time);
    };
    std::ranges::move(scan_netcdf(file, {box, is_river_map, is_step}), std::back_inserter(fields));
    if (!has_rivers) {
      throw InputError("{} is not an atmospheric-river catalog: it has no shapemap, shape or ar_binary_tag",
                       file.origin);
    }
  }

  std::vector<char> in_river(fields.size());
  Progress progress("steps", fields.size());
  parallel_for(fields.size(), threads, [&](size_t index) {
    in_river[index] = static_cast<char>(river_touches(fields[index], box));
    progress.advance();
  });

  std::map<Time, size_t> first_at;
  std::set<Time> events;
  for (size_t index = 0; index < fields.size(); ++index) {
    const Time time = fields[index].key.time.value_or(Time{});
    const size_t first = first_at.try_emplace(time, index).first->second;
    if (in_river[first] != in_river[index]) {
      throw InputError("{} and {} disagree about {}; keep one catalog", fields[first].source->origin,
                       fields[index].source->origin, iso(time));
    }
    if (in_river[index] != 0) events.insert(time);
  }
  if (first_at.empty()) {
    throw InputError(
        "the catalog has no step from {} to {}; check period.start, period.end and period.every_hours",
        iso(*steps.begin()), iso(*steps.rbegin()));
  }
  if (first_at.size() < steps.size()) {
    warn("the catalog holds {} of the period's {} steps, from {} to {}", first_at.size(), steps.size(),
         iso(first_at.begin()->first), iso(first_at.rbegin()->first));
  }
  if (events.empty()) {
    throw InputError(
        "no river touches the region ({}) in the catalog's {} steps; widen the region or the period",
        box.describe(), first_at.size());
  }
  return events;
}

}  // namespace dart
