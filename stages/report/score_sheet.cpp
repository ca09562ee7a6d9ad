#include "stages/report/score_sheet.h"

#include <cmath>

#include "common/arrays/array.h"
#include "common/core/csv.h"
#include "common/core/text.h"
#include "common/scores/contingency.h"

namespace dart {

ScoreSheet::ScoreSheet(std::string name, const fs::path& folder) : name_(std::move(name)) {
  for (const char* file : {"scores.csv", "references.csv"}) {
    for (CsvRow& row :
         read_csv(folder / file, {"variant", "cohort", "aggregate", "threshold_k", "metric", "value"})) {
      values_[{row["reference"], row["variant"], row["cohort"], row["aggregate"], row["threshold_k"],
               row["metric"]}] = parse_number(row["value"]).value_or(kUndefined);
    }
  }
}

double ScoreSheet::value(const std::string& reference, const std::string& variant, const View& view,
                         const std::string& metric) const {
  const auto found = values_.find({reference, variant, view.cohort, view.aggregate,
                                   metric == "rmse" ? "" : csv_number(view.threshold_k), metric});
  return found == values_.end() ? kUndefined : found->second;
}

Json table_rows(const std::vector<ScoreSheet>& sheets, const View& view) {
  Json rows = Json::array();
  const auto add = [&](const ScoreSheet& sheet, const std::string& label, const std::string& reference,
                       const std::string& variant) {
    Json cells;
    for (const EventMetric& metric : kEventMetrics)
      cells.push_back(printed(sheet.value(reference, variant, view, std::string(metric.name))));
    cells.push_back(printed(sheet.value(reference, variant, view, "rmse"), 2));
    rows.push_back({{"label", label},
                    {"variant", variant},
                    {"kind", reference.empty() ? variant : "reference"},
                    {"cells", cells}});
  };
  for (const ScoreSheet& sheet : sheets) {
    for (const char* variant : {"calibrated", "raw"}) add(sheet, sheet.name(), "", variant);
  }
  for (const char* variant : {"calibrated", "raw"})
    add(sheets.front(), "Training climatology", "climatology", variant);
  add(sheets.front(), "Every pixel cold", "every_pixel_cold", "raw");
  return rows;
}

std::string printed(double score, int decimals) {
  return std::isnan(score) ? "–" : fmt::format("{:.{}f}", score, decimals);
}

}  // namespace dart
