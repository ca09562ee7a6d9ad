#include "stages/catalog/time_list.h"

#include <algorithm>
#include <regex>

#include "common/core/csv.h"
#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

constexpr size_t kMostBytes = 50'000'000;
constexpr size_t kLongestLine = 4000;

/// The cells that hold something, up to a comment.
std::vector<std::string> cells_of(std::string_view line) {
  std::string text{line.substr(0, line.find('#'))};
  for (size_t at = 0; (at = text.find("\xC2\xA0", at)) != std::string::npos;)
    text.replace(at, 2, " ");  // no-break space
  std::vector<std::string> cells;
  for (const std::string& cell : csv_cells(text, ",;\t|")) {
    std::string_view content = trim(cell);
    if (content.starts_with('\'')) content.remove_prefix(1);
    if (content.ends_with('\'')) content.remove_suffix(1);
    if (!content.empty()) cells.emplace_back(content);
  }
  return cells;
}

/// Whether a line was meant as data: it has a cell that starts with a digit, or what looks like a date and a
/// clock.
bool looks_like_data(const std::vector<std::string>& cells) {
  static const std::regex kNumeric(R"(^\d[\d\s:./TZ+-]{3,}$|\d+[-/.]\w+[-/.]\d+|\d:\d\d)");
  static const std::regex kTitle(R"(^[A-Za-z]{4,}:? +[A-Za-z\d].*\d{4}-\d\d-\d\d)");
  return std::ranges::any_of(cells, [](const std::string& cell) {
    return std::regex_search(cell, kNumeric) && !std::regex_search(cell, kTitle);
  });
}

/// The one time on a line. A date and a clock in different cells count as one.
std::optional<Time> time_in(const std::vector<std::string>& cells) {
  std::set<Time> times;
  for (size_t index = 0; index < cells.size(); ++index) {
    auto parsed = try_parse_time(cells[index]);
    if (!parsed) continue;
    if (!parsed->has_clock && cells.size() > 1) {
      std::optional<ParsedTime> joined;
      for (const std::string& cell : cells) {
        const auto both = !cell.contains(':') ? std::nullopt : try_parse_time(cells[index] + " " + cell);
        if (both) times.insert((joined = both)->time);
      }
      const auto may_be_hour = [&](const std::string& cell) {
        return &cell != &cells[index] && cell[0] >= '0' && cell[0] <= '9';
      };
      if (joined) {
        parsed = joined;
      } else if (std::ranges::any_of(cells.begin() + static_cast<ptrdiff_t>(index), cells.end(),
                                     may_be_hour)) {
        throw InputError(
            "has a date with no clock, and a number that may be its hour; write 2023-08-07T12:00");
      }
    }
    times.insert(parsed->time);
  }
  if (times.size() > 1) throw InputError("holds {} times; give one a line", times.size());
  if (times.empty()) return std::nullopt;
  if (civil(*times.begin()).second != 0) throw InputError("is not on a whole minute; give the nominal time");
  return *times.begin();
}

}  // namespace

std::set<Time> read_time_list(const fs::path& path) {
  const std::string text = read_typed_text(path, kMostBytes);
  std::set<Time> times;
  std::vector<std::string> header;
  size_t number = 0;
  size_t quotes = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    const bool in_open_cell = quotes % 2 == 1;
    quotes += std::ranges::count(line, '"');
    try {
      if (line.size() > kLongestLine) throw InputError("is over the limit of {} characters", kLongestLine);
      const auto cells = cells_of(line);
      if (cells.empty() || cells == header) continue;
      if (const auto time = time_in(cells)) {
        times.insert(*time);
      } else if (in_open_cell && !looks_like_data(cells)) {
        continue;  // the rest of a spreadsheet's cell of several lines
      } else if (times.empty() && !looks_like_data(cells)) {
        header = cells;
      } else {
        throw InputError(
            "is not a time. Write it year first, like 2023-08-07T12:00: 07/08/2023 could be either month");
      }
    } catch (const InputError& error) {
      throw InputError("{}, line {}: '{}' {}", path, number, excerpt(trim(line)), error.what());
    }
  }
  if (times.empty()) throw InputError("{} holds no times; give one a line, like 2023-08-07T12:00", path);
  return times;
}

}  // namespace dart
