#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/core/json.h"

namespace dart {

/// Which scores of a forecast.
struct View {
  std::string cohort = "all";
  std::string aggregate = "pooled";
  double threshold_k = 0;
};

/// One model's scores.csv and references.csv.
class ScoreSheet {
 public:
  ScoreSheet(std::string name, const fs::path& folder);

  [[nodiscard]] const std::string& name() const { return name_; }

  /// `reference` is empty for the model itself. NaN if it is undefined or was not computed.
  [[nodiscard]] double value(const std::string& reference, const std::string& variant, const View& view,
                             const std::string& metric) const;

  [[nodiscard]] double calibrated_csi(double threshold_k) const {
    return value("", "calibrated", {.threshold_k = threshold_k}, "csi");
  }

 private:
  std::string name_;
  std::map<std::vector<std::string>, double> values_;
};

/// The rows of one table on the page: each model, and then the references.
Json table_rows(const std::vector<ScoreSheet>& sheets, const View& view);

/// A score as the page prints it.
std::string printed(double score, int decimals = 3);

}  // namespace dart
