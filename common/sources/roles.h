#pragma once

#include <vector>

#include "common/fields/quantities.h"

// Which of ERA5's quantities a variable can serve as. Other weather models name, layer and sum things their
// own way.
namespace dart {

struct Role {
  Term term;
  int rank = 0;             ///< of several variables that can serve, the lowest does
  std::string_view remark;  ///< how it differs from ERA5's; empty if only in name and units
};

/// Its own quantity, unless it is of another layer than that, and any that it stands in for.
std::vector<Role> roles_of(const FieldSource& source, double level_hpa);

/// Those that hang on a height or a layer, which a NetCDF variable shows only once it is listed.
std::vector<Role> roles_at_any_height(const FieldSource& source);

/// The role's remark, or one that only the field's producer shows.
std::string_view remark_on(const Role& role, const FieldSource& source);

/// A field in one of its roles.
struct Candidate : Field {
  std::array<int64_t, 3> rank{};  ///< its role's, then the seconds that it spans, then those of its total
  std::string remark;
  fs::path earlier_file;  ///< of the total that is taken from it, if any
};

/// 'cape' on pressureFromGroundLayer 18000, for a message.
std::string describe_variable(const FieldSource& source);

}  // namespace dart
