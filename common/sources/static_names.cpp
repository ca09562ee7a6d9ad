#include "common/sources/static_names.h"

#include <set>

#include "common/core/text.h"
#include "common/sources/field_files.h"

namespace dart {

bool is_invariant(const std::string& name) {
  const std::string quantity = term_of_predictor(name).quantity;
  return quantity == "orography" || quantity == "lsm";
}

std::vector<std::string> find_static_names(const std::vector<fs::path>& files,
                                           const std::vector<std::string>& names) {
  std::vector<std::string> found;
  std::set<std::string> unknown;  // the other weather fields of the table all change
  for (const std::string& name : names) {
    if (is_invariant(name)) found.push_back(name);
    if (find_quantity(term_of_predictor(name).quantity) == nullptr) unknown.insert(name);
  }
  const FieldFilter filter{
      {},
      [&](const FieldSource& source) { return unknown.contains(lower(static_name_of(source))); },
      [&](const FieldSource& source, const FieldKey& key) {
        if (unknown.erase(lower(static_name_of(source))) > 0 && !key.time)
          found.push_back(lower(static_name_of(source)));
        return false;
      }};
  for (const fs::path& file : files) {
    if (!unknown.empty()) scan_fields(file, filter, fs::temp_directory_path());
  }
  return found;
}

}  // namespace dart
