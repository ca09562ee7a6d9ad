#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/arrays/target.h"
#include "common/core/csv.h"
#include "common/figures/chart.h"
#include "common/scores/bootstrap.h"

namespace dart {

/// Which score of a model.
struct Query {
  std::string metric;
  double threshold = kUndefined;
  std::string variant = "calibrated";
  std::string reference;  ///< empty for the model itself
  std::string cohort = "all";
  std::string aggregate = "pooled";
};

/// NaN for what is undefined, or was not computed.
struct Value {
  double value = kUndefined;
  Interval interval;
  double seed_deviation = kUndefined;
};

/// What dart-verify wrote for one model.
class ScoreSheet {
 public:
  ScoreSheet() = default;
  ScoreSheet(std::string name, fs::path folder, const Target& target);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Value score(const Query& query) const;

  /// Of a headline score; empty if there are none.
  [[nodiscard]] std::vector<double> draws(const Query& query) const;

  /// These read their files only when asked, since few models are drawn.
  [[nodiscard]] std::vector<Point> curve(const Query& query) const;
  [[nodiscard]] std::vector<Point> against(const Query& query, const std::string& x_metric) const;
  [[nodiscard]] std::vector<Point> strata(const std::string& stratum, const Query& query) const;
  [[nodiscard]] const std::vector<CsvRow>& table(const std::string& file) const;

 private:
  [[nodiscard]] std::vector<Point> points_in(const std::string& file, const Query& query,
                                             const std::string& stratum) const;

  std::string name_;
  fs::path folder_;
  std::string threshold_column_;
  std::map<std::string, Value> scores_;
  std::map<std::string, std::vector<double>> draws_;
  mutable std::map<std::string, std::vector<CsvRow>> tables_;
};

double number_in(const CsvRow& row, const std::string& column);

}  // namespace dart
