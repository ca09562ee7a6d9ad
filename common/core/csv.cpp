#include "common/core/csv.h"

#include <algorithm>
#include <cmath>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {

void CsvWriter::add(const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) text_ += ',';
    const bool quoted = cell.find_first_of(",\"") != std::string::npos;
    if (quoted) text_ += '"';
    if (cell.find_first_of("=+-@\t\r") == 0 && !parse_number(cell)) text_ += '\'';
    for (const char letter : cell) {
      if (letter == '"') text_ += '"';
      text_ += letter == '\n' || letter == '\r' ? ' ' : letter;
    }
    if (quoted) text_ += '"';
  }
  text_ += '\n';
}

std::string csv_number(double value) { return std::isnan(value) ? "" : fmt::format("{}", value); }

std::vector<std::string> csv_cells(std::string_view line, std::string_view separators) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (quoted && line.substr(at, 2) == "\"\"") {
      cells.back() += line[at++];
    } else if (line[at] == '"') {
      quoted = !quoted;
    } else if (!quoted && separators.contains(line[at])) {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
    }
  }
  return cells;
}

std::vector<CsvRow> read_csv(const fs::path& path, const std::vector<std::string>& required) {
  const std::string text = read_file(path);
  const auto lines = split(trim(text), "\n");
  const auto header = csv_cells(trim(lines[0]));
  for (const std::string& column : required) {
    if (std::ranges::find(header, column) == header.end()) {
      throw InputError("{} has no column '{}'; rerun the stage that writes it", path, column);
    }
  }
  std::vector<CsvRow> rows(lines.size() - 1);
  for (size_t line = 1; line < lines.size(); ++line) {
    auto cells = csv_cells(trim(lines[line]));
    if (cells.size() != header.size()) {
      throw InputError("{}, line {}: {} cells under {} columns; rerun the stage that writes it", path,
                       line + 1, cells.size(), header.size());
    }
    for (size_t column = 0; column < cells.size(); ++column) {
      rows[line - 1][header[column]] = std::move(cells[column]);
    }
  }
  return rows;
}

std::map<std::string, std::vector<double>> read_csv_numbers(const fs::path& path) {
  const std::string text = read_file(path);
  const auto lines = split(trim(text), "\n");
  std::map<std::string, std::vector<double>> columns;
  std::vector<std::vector<double>*> in_order;
  for (const std::string& name : csv_cells(lines[0])) in_order.push_back(&columns[name]);
  for (const std::string_view line : std::span(lines).subspan(1)) {
    auto cells = split(line, ",");
    cells.resize(in_order.size());
    for (size_t column = 0; column < cells.size(); ++column)
      in_order[column]->push_back(parse_number(cells[column]).value_or(NAN));
  }
  return columns;
}

}  // namespace dart
