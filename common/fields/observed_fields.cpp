#include "common/fields/observed_fields.h"

#include "common/core/error.h"

namespace dart {

void refuse_members_and_levels(std::span<const Field> fields) {
  for (const Field& field : fields) {
    const FieldKey& first = fields.front().key;
    const bool has_members = field.key.member != first.member;
    const bool has_levels = field.key.level_hpa != first.level_hpa;
    const bool has_heights = field.source->level != fields.front().source->level;
    if (field.key.time != first.time || (!has_members && !has_levels && !has_heights)) continue;
    throw InputError("{}: '{}' has several {}, and an observation has one; select one", field.source->origin,
                     field.source->variable,
                     has_members  ? "members"
                     : has_levels ? "pressure levels"
                                  : "heights or layers");
  }
}

}  // namespace dart
