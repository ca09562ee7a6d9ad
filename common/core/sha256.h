#pragma once

#include "common/core/file.h"

// Hashes as 64 hexadecimal digits.
namespace dart {

std::string sha256(std::span<const std::string_view> pieces);
std::string sha256(std::string_view bytes);
std::string sha256_of_file(const fs::path& path);

}  // namespace dart
