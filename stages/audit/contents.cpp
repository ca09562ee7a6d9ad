#include "stages/audit/contents.h"

#include <cmath>

#include "common/arrays/npy.h"
#include "common/arrays/range.h"
#include "common/arrays/safetensors.h"
#include "common/core/csv.h"
#include "common/core/text.h"
#include "common/netcdf/netcdf_file.h"

namespace dart {
namespace {

using Arrays = std::map<std::string, Array>;

Json summary_of(std::span<const float> values, const Shape& shape) {
  const auto [least, most, missing] = range_of(values);
  // JSON has no infinity, and a text in its place fits no schema.
  const auto shown = [any = least <= most](float value) {
    return !any ? Json() : std::isinf(value) ? Json("infinite") : Json(value);
  };
  return {{"dtype", "float32"},
          {"shape", shape},
          {"min", shown(least)},
          {"max", shown(most)},
          {"missing", missing}};
}

Array whole_variable(const NetcdfFile& file, const NetcdfVariable& variable) {
  Array array;
  array.shape = variable.shape;
  array.values = file.read<float>(variable, Shape(variable.shape.size(), 0), variable.shape);
  return array;
}

Json attributes_json(const Attributes& attributes) {
  Json all = attributes.texts;
  for (const auto& [name, values] : attributes.numbers)
    all[name] = values.size() == 1 ? Json(values[0]) : Json(values);
  return all;
}

Json describe_netcdf(const fs::path& path) {
  const NetcdfFile file(path);
  Json all{{"attributes", attributes_json(file.attributes())}, {"variables", Json::object()}};
  for (const NetcdfVariable& variable : file.variables()) {
    Json& entry = all["variables"][variable.name] =
        summary_of(whole_variable(file, variable).values, variable.shape);
    entry.erase("dtype");
    entry.update({{"dimensions", variable.dimensions}, {"attributes", attributes_json(variable.attributes)}});
  }
  return all;
}

Json describe_csv(const fs::path& path) {
  const std::string text = read_file(path);
  Json all{{"columns", csv_cells(text.substr(0, text.find('\n')))}, {"rows", Json::array()}};
  for (const CsvRow& row : read_csv(path, {})) {
    Json& cells = all["rows"].emplace_back();
    for (const auto& [column, cell] : row) {
      const auto number = parse_number(cell);
      cells[column] = cell.empty() ? Json() : number ? Json(*number) : Json(cell);
    }
  }
  return all;
}

/// Empty for a kind of file that holds text.
Arrays arrays_of(const fs::path& path) {
  if (path.extension() == ".npy") return {{"", read_npy(path, NpyFile(path).shape())}};
  if (path.extension() == ".safetensors") return Safetensors::parse(MappedFile(path).bytes(), path).arrays;
  Arrays arrays;
  if (path.extension() != ".nc") return arrays;
  const NetcdfFile file(path);
  for (const NetcdfVariable& variable : file.variables())
    arrays[variable.name] = whole_variable(file, variable);
  return arrays;
}

Difference compare_arrays(const Arrays& first, const Arrays& second) {
  if (first.size() != second.size())
    return {fmt::format("{} variables against {}", first.size(), second.size()), std::nullopt};
  double largest = 0;
  std::string where;
  size_t differing = 0;
  size_t total = 0;
  for (const auto& [name, one] : first) {
    if (!second.contains(name)) return {fmt::format("only one has '{}'", name), std::nullopt};
    const Array& other = second.at(name);
    if (one.shape != other.shape)
      return {std::string(trim(fmt::format("{} shaped {} against {}", name, one.shape, other.shape))),
              std::nullopt};
    for (size_t index = 0; index < one.values.size(); ++index) {
      if (std::isnan(one.values[index]) != std::isnan(other.values[index]))
        return {"different values are missing", std::nullopt};
      const double gap = std::abs(one.values[index] - other.values[index]);
      differing += gap > 0 ? 1 : 0;
      if (gap > largest) std::tie(largest, where) = std::pair(gap, name.empty() ? "" : " in " + name);
    }
    total += one.values.size();
  }
  if (differing == 0) return {"the same values, under other metadata", std::nullopt};
  return {fmt::format("{} of {} values differ, by up to {:.3g}{}", differing, total, largest, where),
          largest};
}

Difference compare_documents(const Json& first, const Json& second) {
  const Json changes = Json::diff(first, second);
  double largest = 0;
  std::string where;
  for (const Json& change : changes) {
    const Json::json_pointer at(change["path"].get<std::string>());
    const auto shown = [&](const Json& side) {
      return at.back() != "-" && side.contains(at) ? excerpt(trim(json_text(side[at]))) : "nothing";
    };
    if (change["op"] != "replace" || !first[at].is_number() || !second[at].is_number()) {
      return {fmt::format("{} entries differ, as at {}: {} against {}", changes.size(), at.to_string(),
                          shown(first),
                          change.contains("value") ? excerpt(trim(json_text(change["value"]))) : "nothing"),
              std::nullopt};
    }
    const double gap = std::abs(first[at].get<double>() - second[at].get<double>());
    if (gap > largest) std::tie(largest, where) = std::pair(gap, at.to_string());
  }
  if (changes.empty()) return {"the same content, written differently", std::nullopt};
  return {fmt::format("{} values differ, by up to {:.3g} at {}", changes.size(), largest, where), largest};
}

}  // namespace

Json describe(const fs::path& file) {
  const fs::path kind = file.extension();
  if (kind == ".json" || kind == ".geojson") return read_json(file);
  if (kind == ".tif") return {{"mark", MappedFile(file).bytes().substr(0, 3)}};
  if (kind == ".csv") return describe_csv(file);
  if (kind == ".nc") return describe_netcdf(file);
  if (kind == ".npy") {
    const Array array = read_npy(file, NpyFile(file).shape());
    return summary_of(array.values, array.shape);
  }
  if (kind == ".safetensors") {
    const Safetensors stored = Safetensors::parse(MappedFile(file).bytes(), file);
    Json all{{"metadata", stored.metadata}, {"tensors", Json::object()}};
    for (const auto& [name, array] : stored.arrays)
      all["tensors"][name] = summary_of(array.values, array.shape);
    return all;
  }
  const std::string text = read_file(file);
  auto lines = split(text, "\n");
  if (lines.back().empty()) lines.pop_back();
  return {{"lines", lines}};
}

Json ranges_by_channel(const fs::path& file) {
  const Array array = read_npy(file, NpyFile(file).shape());
  Json ranges;
  for (size_t channel = 0; channel < array.shape.at(0); ++channel)
    ranges.push_back(summary_of(array.plane(channel), {}));
  return ranges;
}

Difference compare_files(const fs::path& first, const fs::path& second) {
  try {
    const Arrays arrays = arrays_of(first);
    return arrays.empty() ? compare_documents(describe(first), describe(second))
                          : compare_arrays(arrays, arrays_of(second));
  } catch (const InputError& error) {
    return {error.what(), std::nullopt};
  }
}

}  // namespace dart
