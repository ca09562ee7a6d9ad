#pragma once

#include <variant>

#include "common/core/json.h"
#include "common/stage/job.h"
#include "stages/report/score_sheet.h"

namespace dart {

/// For `decimals` of a column in the quantity's units, whose scale may be any: four digits of its largest
/// value.
constexpr int kToScale = -1;

struct Column {
  std::string heading;
  std::string key;  ///< in the CSV file
  int decimals = 3;
  bool with_interval = false;
  bool with_seeds = false;
};

struct Table {
  using Cell = std::variant<std::string, Value>;

  std::string name;  ///< of its file
  std::string title;
  std::string remark;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  bool folded = false;
};

/// The report as it is put together. Each figure and table goes in the page, and in a file of its own.
class Document {
 public:
  /// Both take a heading, and a paragraph that may be empty.
  void section(const std::string& title, const std::string& text);
  void part(const std::string& title, const std::string& text);

  /// An empty one is left out.
  void add(const Table& table);
  void add(const std::string& name, const Chart& chart, const std::string& caption);
  void add_map(const std::string& name, std::string svg);

  /// `header` fills the top of the page.
  void write(Json header, const fs::path& page, Outputs& out) const;

 private:
  void add_figure(const std::string& kind, const std::string& name, std::string svg,
                  const std::string& caption);

  Json blocks_ = Json::array();
  std::map<std::string, std::string> figures_;
  std::map<std::string, std::string> tables_;
};

/// A score as the page prints it.
std::string printed(double score, int decimals = 3);
std::string printed(const Interval& interval, int decimals = 3);

}  // namespace dart
