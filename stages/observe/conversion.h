#pragma once

#include "common/arrays/target.h"
#include "common/fields/field.h"

namespace dart {

/// Whether rain in these units is a total, and not a rate.
bool is_depth(const std::string& units);

/// From a file's units to the study's.
class Conversion {
 public:
  /// Throws if they measure different things. `reference` is what gave the study its units, for the message.
  Conversion(const std::string& units, const Target& quantity, const FieldSource& source,
             const std::string& reference);

  /// Also makes fill values, and those outside the quantity's range, missing.
  void apply(std::span<float> values, const FieldSource& source) const;

 private:
  Target quantity_;
  std::string units_;
  float slack_ = 0;  ///< how far below its least value packing may leave the quantity
};

}  // namespace dart
