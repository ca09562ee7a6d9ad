#include "common/fields/observed_fields.h"

#include "common/core/error.h"

namespace dart {

void refuse_members_and_levels(std::span<const Field> fields) {
  for (const Field& field : fields) {
    const FieldKey& first = fields.front().key;
    const bool has_members = field.key.member != first.member;
    if (field.key.time != first.time || (!has_members && field.key.level_hpa == first.level_hpa)) continue;
    throw InputError("{}: '{}' has several {}, and an observation has one; select one", field.source->origin,
                     field.source->variable, has_members ? "members" : "pressure levels");
  }
}

}  // namespace dart
