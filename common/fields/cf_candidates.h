#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/netcdf/netcdf_file.h"

namespace dart {

/// Whether `word` is one of `words`, which have spaces between them.
bool is_among(std::string_view word, std::string_view words);

/// Whether any of `words` occurs in `text`.
bool mentions(std::string_view text, std::string_view words);

/// How a variable is bound to the data that it may label, from the weakest to the strongest.
enum class Binding : char {
  kUnlisted,
  kListed,     ///< in the data's `coordinates` attribute
  kDimension,  ///< it is the coordinate of one of the data's dimensions
};

/// A variable that may label another's maps. Its texts are in lower case.
struct CfCandidate {
  const NetcdfVariable* variable;
  std::string name;
  std::string units;
  std::string standard_name;
  std::string long_name;
  Binding binding;
  size_t shared_dimensions;
};

/// The variables that vary along no dimension that the data lack.
class Candidates {
 public:
  using Test = std::function<bool(const CfCandidate&)>;
  using Values = std::function<std::vector<double>(const NetcdfVariable&)>;

  Candidates(const NetcdfFile& file, const NetcdfVariable& data);

  /// The most strongly bound of those that match, and then the nearest group's. Null if there is none; a
  /// single value that only other variables name is none. With `values`, equals that differ are refused.
  [[nodiscard]] const CfCandidate* best(const Test& matches, const Values& values = {}) const;

  /// The first that matches, even if it is another variable's.
  [[nodiscard]] const CfCandidate* any(const Test& matches) const;

  const NetcdfFile& file;
  const NetcdfVariable& data;

 private:
  [[nodiscard]] bool is_anothers(const CfCandidate& candidate) const;

  std::vector<CfCandidate> all_;
  bool list_is_stale_ = false;
};

}  // namespace dart
