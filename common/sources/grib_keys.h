#pragma once

#include "common/fields/field.h"
#include "common/sources/grib.h"

// What a GRIB field holds, and for when.
namespace dart {

/// Enough of a source to tell whether it is wanted: its variable, units and kind of level.
FieldSource outline_of(const Grib& field, const FieldFile& file);

/// The field's times, level and member. Fills in the rest of `source`, but for its cut.
FieldKey key_of(const Grib& field, FieldSource& source);

}  // namespace dart
