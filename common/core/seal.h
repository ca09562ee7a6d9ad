#pragma once

#include <string>
#include <string_view>

// A file that no record covers holds its own SHA-256, taken with zeros in its place.
namespace dart {

/// The JSON key that holds it.
constexpr const char* kSealKey = "self_sha256";

inline std::string blank_seal() { return std::string().append(64, '0'); }

/// Fills in the first such key.
std::string sealed(std::string bytes);

/// Whether it has that key, sound or not, and so is a file of ours.
bool has_seal(std::string_view bytes);

bool is_sealed(std::string_view bytes);

}  // namespace dart
