#include "common/core/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <numeric>

namespace dart {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank{" \t\r\n\0", 5};
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::string lower(std::string_view text) {
  std::string result{text};
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (true) {
    const size_t end = separators.size() == 1 ? text.find(separators[0]) : text.find_first_of(separators);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::optional<double> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string without_passwords(std::string_view text) {
  std::string result;
  // One slash is enough: a URL that was taken for a path has lost the other.
  for (size_t colon = text.find(":/"); colon != std::string_view::npos; colon = text.find(":/")) {
    const size_t start = std::min(text.find_first_not_of('/', colon + 1), text.size());
    result += text.substr(0, start);
    text.remove_prefix(start);
    // A password may hold an @ or a slash that nobody escaped.
    const std::string_view url = text.substr(0, std::min(text.find_first_of(" \t\r\n"), text.find("://")));
    const std::string_view host = url.substr(0, url.find('/'));
    if (const size_t at = (host.contains(':') ? url : host).rfind('@'); at != std::string_view::npos)
      text.remove_prefix(at + 1);
  }
  return result += text;
}

std::string excerpt(std::string_view text, size_t longest) {
  const std::string whole = without_passwords(text);
  std::string result = whole.substr(0, longest);
  std::ranges::replace_if(result, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return whole.size() > longest ? result + "..." : result;
}

size_t edit_distance(std::string_view first, std::string_view second) {
  std::vector<size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : first) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == second[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates) {
  const std::string wanted = lower(name);
  return *std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    return std::pair{!candidate.starts_with(wanted), edit_distance(wanted, candidate)};
  });
}

std::string format_duration(double seconds) {
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string format_bytes(double bytes) {
  if (bytes < 1e6) return fmt::format("{:.0f} kB", bytes / 1e3);
  return bytes < 1e9 ? fmt::format("{:.1f} MB", bytes / 1e6) : fmt::format("{:.1f} GB", bytes / 1e9);
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace dart
