#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dart {

/// Without leading and trailing white space and NULs.
std::string_view trim(std::string_view text);

std::string lower(std::string_view text);

/// Cuts at each of the `separators`, keeping empty pieces.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// The whole text as a finite number, or nothing.
std::optional<double> parse_number(std::string_view text);

/// Without the user name and password of any URL in it.
std::string without_passwords(std::string_view text);

/// Outside text made fit for a message: short, and without control characters or passwords.
std::string excerpt(std::string_view text, size_t longest = 60);

size_t edit_distance(std::string_view first, std::string_view second);

/// The candidate that `name` most likely misspells. There must be at least one.
std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates);

std::string format_duration(double seconds);
std::string format_bytes(double bytes);

/// An environment variable, empty if unset.
std::string environment(const char* name);

}  // namespace dart
