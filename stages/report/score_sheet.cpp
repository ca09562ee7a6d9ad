#include "stages/report/score_sheet.h"

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

Value value_in(const CsvRow& row) {
  return {number_in(row, "value"), {number_in(row, "ci_low"), number_in(row, "ci_high")}};
}

}  // namespace

std::vector<Point> ScoreSheet::points_in(const std::string& file, const Query& query,
                                         const std::string& stratum) const {
  const std::string threshold = csv_number(query.threshold);
  std::vector<Point> points;
  for (const CsvRow& row : table(file)) {
    if (row.at("metric") != query.metric || row.at("variant") != query.variant ||
        row.at("reference") != query.reference || row.at(threshold_column_) != threshold)
      continue;
    if (!stratum.empty() && row.at("stratum") != stratum) continue;
    const Value y = value_in(row);
    points.push_back(
        {number_in(row, stratum.empty() ? "x" : "group"), y.value, y.interval.low, y.interval.high});
  }
  return points;
}

double number_in(const CsvRow& row, const std::string& column) {
  return parse_number(row.at(column)).value_or(kUndefined);
}

ScoreSheet::ScoreSheet(std::string name, fs::path folder, const Target& target)
    : name_(std::move(name)), folder_(std::move(folder)), threshold_column_(target.column("threshold")) {
  for (const char* file : {"scores.csv", "references.csv"}) {
    for (CsvRow& row : read_csv(folder_ / file, {"variant", "cohort", "aggregate", threshold_column_,
                                                 "metric", "value", "ci_low", "ci_high"})) {
      scores_[fmt::format("{},{},{},{},{},{}", row["reference"], row["variant"], row["cohort"],
                          row["aggregate"], row[threshold_column_], row["metric"])] = value_in(row);
    }
  }
  draws_ = read_csv_numbers(folder_ / "draws.csv");
}

Value ScoreSheet::score(const Query& query) const {
  const auto found =
      scores_.find(fmt::format("{},{},{},{},{},{}", query.reference, query.variant, query.cohort,
                               query.aggregate, csv_number(query.threshold), query.metric));
  return found == scores_.end() ? Value() : found->second;
}

std::vector<double> ScoreSheet::draws(const Query& query) const {
  const auto found = draws_.find(fmt::format(
      "{}.{}.{}", query.reference.empty() ? "forecast" : query.reference, query.variant, query.metric));
  return found == draws_.end() ? std::vector<double>() : found->second;
}

const std::vector<CsvRow>& ScoreSheet::table(const std::string& file) const {
  if (!tables_.contains(file)) tables_[file] = read_csv(folder_ / file, {});
  return tables_[file];
}

std::vector<Point> ScoreSheet::curve(const Query& query) const { return points_in("curves.csv", query, ""); }

std::vector<Point> ScoreSheet::against(const Query& query, const std::string& x_metric) const {
  Query other = query;
  other.metric = x_metric;
  const std::vector<Point> across = curve(other);
  std::vector<Point> points = curve(query);
  points.resize(std::min(points.size(), across.size()));
  for (size_t index = 0; index < points.size(); ++index) points[index].x = across[index].y;
  return points;
}

std::vector<Point> ScoreSheet::strata(const std::string& stratum, const Query& query) const {
  return points_in("strata.csv", query, stratum);
}

}  // namespace dart
