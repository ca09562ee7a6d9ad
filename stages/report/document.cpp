#include "stages/report/document.h"

#include <cmath>
#include <ranges>

#include "common/figures/page.h"

namespace dart {
namespace {

constexpr size_t kMostShownRows = 60;

std::string table_csv(const Table& table) {
  std::vector<std::string> header;
  for (const Column& column : table.columns) {
    header.push_back(column.key);
    if (column.with_seeds) header.push_back(column.key + "_seed_sd");
    if (column.with_interval) header.insert(header.end(), {column.key + "_low", column.key + "_high"});
  }
  CsvWriter csv(header);
  for (const auto& row : table.rows) {
    std::vector<std::string> cells;
    for (size_t index = 0; index < row.size(); ++index) {
      const Value* number = std::get_if<Value>(&row[index]);
      cells.push_back(number == nullptr ? std::get<std::string>(row[index]) : csv_number(number->value));
      const Value value = number == nullptr ? Value() : *number;
      if (table.columns[index].with_seeds) cells.push_back(csv_number(value.seed_deviation));
      if (table.columns[index].with_interval)
        cells.insert(cells.end(), {csv_number(value.interval.low), csv_number(value.interval.high)});
    }
    csv.add(cells);
  }
  return csv.text();
}

/// With every `kToScale` settled.
std::vector<Column> scaled_columns(const Table& table) {
  std::vector<Column> columns = table.columns;
  for (auto [index, column] : std::views::enumerate(columns)) {
    if (column.decimals != kToScale) continue;
    double largest = 0;
    for (const auto& row : table.rows)
      largest = std::fmax(largest, std::abs(std::get<Value>(row[index]).value));
    column.decimals =
        std::isnormal(largest) ? std::max(3 - static_cast<int>(std::floor(std::log10(largest))), 0) : 0;
  }
  return columns;
}

Json shown_cell(const Table::Cell& cell, const Column& column) {
  const Value* number = std::get_if<Value>(&cell);
  if (number == nullptr) return {{"kind", "text"}, {"text", std::get<std::string>(cell)}, {"aside", ""}};
  std::string text = printed(number->value, column.decimals);
  if (column.with_seeds && !std::isnan(number->seed_deviation))
    text += " ± " + printed(number->seed_deviation, column.decimals);
  return {{"kind", "number"},
          {"text", text},
          {"aside", column.with_interval && !std::isnan(number->interval.low)
                        ? printed(number->interval, column.decimals)
                        : ""}};
}

}  // namespace

void Document::section(const std::string& title, const std::string& text) {
  blocks_.push_back({{"kind", "section"}, {"title", title}, {"text", text}});
}

void Document::part(const std::string& title, const std::string& text) {
  blocks_.push_back({{"kind", "part"}, {"title", title}, {"text", text}});
}

void Document::add(const Table& table) {
  if (table.rows.empty()) return;
  tables_[table.name] = table_csv(table);
  Json block{
      {"kind", "table"},        {"name", table.name},
      {"title", table.title},   {"text", table.remark},
      {"folded", table.folded}, {"unshown", table.rows.size() - std::min(table.rows.size(), kMostShownRows)}};
  for (size_t index = 0; index < table.columns.size(); ++index)
    block["headings"].push_back(
        {{"text", table.columns[index].heading}, {"kind", shown_cell(table.rows[0][index], {})["kind"]}});
  const std::vector<Column> columns = scaled_columns(table);
  for (const auto& row : std::span(table.rows).first(std::min(table.rows.size(), kMostShownRows))) {
    Json cells;
    for (size_t index = 0; index < row.size(); ++index)
      cells.push_back(shown_cell(row[index], columns[index]));
    block["rows"].push_back(cells);
  }
  blocks_.push_back(block);
}

void Document::add(const std::string& name, const Chart& chart, const std::string& caption) {
  if (chart.has_data()) add_figure("charts", name, chart.svg(), caption);
}

void Document::add_map(const std::string& name, std::string svg) {
  add_figure("maps", name, std::move(svg), "");
}

void Document::add_figure(const std::string& kind, const std::string& name, std::string svg,
                          const std::string& caption) {
  figures_[name] = std::move(svg);
  if (blocks_.back()["kind"] != kind) blocks_.push_back({{"kind", kind}});
  blocks_.back()["figures"].push_back({{"name", name}, {"caption", caption}});
}

void Document::write(Json header, const fs::path& page, Outputs& out) const {
  static constexpr std::string_view kLayout =
#include "stages/report/page.html.inc"
      ;
  header["blocks"] = blocks_;
  out.write(page, render_page(kLayout, header, figures_));
  for (const auto& [name, svg] : figures_) out.write(page.parent_path() / "figures" / (name + ".svg"), svg);
  for (const auto& [name, csv] : tables_) out.write(page.parent_path() / "tables" / (name + ".csv"), csv);
}

std::string printed(double score, int decimals) {
  if (std::isnan(score)) return "–";
  constexpr int kMostDecimals = 8;
  const std::string digits = decimals > kMostDecimals ? fmt::format("{:.4g}", std::abs(score))
                                                      : fmt::format("{:.{}f}", std::abs(score), decimals);
  return (score < 0 && digits.find_first_not_of("0.") != std::string::npos ? "−" : "") + digits;
}

std::string printed(const Interval& interval, int decimals) {
  return printed(interval.low, decimals) + " to " + printed(interval.high, decimals);
}

}  // namespace dart
