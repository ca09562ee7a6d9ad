#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/core/file.h"

namespace dart {

/// Builds RFC 4180 text. A cell that a spreadsheet would run as a formula gets a leading apostrophe.
class CsvWriter {
 public:
  explicit CsvWriter(const std::vector<std::string>& header) { add(header); }

  void add(const std::vector<std::string>& cells);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// The shortest text that reads back as the same number; empty for NaN.
std::string csv_number(double value);

/// The cells of one line, without their quotes.
std::vector<std::string> csv_cells(std::string_view line, std::string_view separators = ",");

using CsvRow = std::map<std::string, std::string>;

/// Reads a table that a stage wrote, by column name. It must have the `required` columns.
std::vector<CsvRow> read_csv(const fs::path& path, const std::vector<std::string>& required);

/// Reads a table of numbers that a stage wrote, as columns. An empty cell is NaN.
std::map<std::string, std::vector<double>> read_csv_numbers(const fs::path& path);

}  // namespace dart
