#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

// The framing of GRIB files. ecCodes trusts a message's lengths, so they are checked here first.
namespace dart {

/// The sections that make one field, by number. A message of edition 1 is all in the first.
using GribSections = std::array<std::string_view, 8>;

struct GribMessage {
  size_t offset = 0;
  size_t end = 0;
  std::vector<GribSections> fields;  ///< NCEP packs several in one message. None at the end of the file
};

/// The first message at or after `offset`. Throws if its lengths do not add up, or if it follows a lost one.
GribMessage next_message(std::string_view file, size_t offset, const std::string& origin);

/// The field as a message of its own.
std::string joined(const GribSections& sections);

}  // namespace dart
