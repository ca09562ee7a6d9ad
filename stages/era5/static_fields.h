#pragma once

#include <map>
#include <set>

#include "common/fields/gridded_artifacts.h"
#include "common/fields/quantities.h"

namespace dart {

/// The predictors that do not change with time, such as orography. Each may come on several grids, or in
/// tiles.
class StaticMaps {
 public:
  /// Takes from these files the maps of these static predictors, as far as they lie in `box`.
  void add(const std::vector<fs::path>& files, const std::vector<std::string>& names, const Box& box);

  [[nodiscard]] bool has(const std::string& name) const { return maps_.contains(name); }
  [[nodiscard]] const std::set<fs::path>& files() const { return files_; }

  /// Each from its finest map, and from coarser ones where that does not reach. Throws for one with no value
  /// there.
  [[nodiscard]] std::vector<Predictor> on_grid(const Grid& grid) const;

 private:
  struct Map {
    std::shared_ptr<const FieldSource> source;
    Array values;
  };

  void add(const std::string& name, const std::vector<Field>& fields);

  std::map<std::string, std::vector<Map>> maps_;
  std::set<fs::path> files_;
};

}  // namespace dart
