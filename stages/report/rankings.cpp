#include "stages/report/sections.h"

namespace dart {
namespace {

/// Each model, and then the forecasts that need none.
Table with_references(const Results& results, Table heading, const std::vector<ScoreColumn>& columns) {
  std::vector<const Contender*> all;
  all.reserve(results.contenders.size());
  for (const Contender& contender : results.contenders) all.push_back(&contender);
  Table table = score_table(std::move(heading), all, columns);
  for (const auto& [label, reference] : std::initializer_list<std::pair<std::string, std::string>>{
           {"climatology", "climatology"}, {results.every_pixel_label(), results.every_pixel()}}) {
    auto& row = table.rows.emplace_back(1, "No skill: " + label);
    for (auto [column, query] : columns) {
      query.reference = reference;
      if (query.reference == results.every_pixel()) query.variant = "raw";
      row.emplace_back(results.best().score(query));
    }
  }
  return table;
}

Table headline_table(const Results& results) {
  const Query csi = results.at_headline("csi");
  Table table = with_references(
      results,
      {"ranking", "Ranking " + results.event(),
       "All test pixels pooled, and calibrated unless it says raw. ± is the deviation across seeds."},
      {{{"CSI", "csi", 3, true, true}, csi},
       {{"ETS", "ets"}, results.at_headline("ets")},
       {{"Bias", "bias", 2}, results.at_headline("bias")},
       {{"Raw CSI", "raw_csi"}, results.at_headline("csi", "raw")},
       {{"Raw bias", "raw_bias", 2}, results.at_headline("bias", "raw")},
       {{"AUC", "auc"}, results.at_headline("auc")},
       {{with_units("Raw RMSE", results.target), "raw_rmse", kToScale}, {"rmse", kUndefined, "raw"}}});
  table.columns.insert(table.columns.begin() + 2, {"Against the best", "csi_against_best", 3, true});
  for (size_t index = 0; index < table.rows.size(); ++index) {
    const bool is_rival = index > 0 && index < results.contenders.size();
    table.rows[index].insert(
        table.rows[index].begin() + 2,
        is_rival ? results.difference(results.contenders[index], results.best(), csi) : Value());
  }
  return table;
}

std::vector<ScoreColumn> event_columns(double threshold, const std::string& cohort,
                                       const std::string& aggregate) {
  std::vector<ScoreColumn> columns;
  for (const std::string variant : {"calibrated", "raw"}) {
    for (const auto& [heading, metric] : {std::pair("CSI", "csi"),
                                          {"ETS", "ets"},
                                          {"HSS", "hss"},
                                          {"POD", "pod"},
                                          {"FAR", "far"},
                                          {"Bias", "bias"}}) {
      columns.push_back({{(variant == "raw" ? "Raw " : "") + std::string(heading), variant + "_" + metric, 3,
                          columns.empty()},
                         {metric, threshold, variant, "", cohort, aggregate}});
    }
  }
  return columns;
}

}  // namespace

Table score_table(Table table, const std::vector<const Contender*>& contenders,
                  const std::vector<ScoreColumn>& columns) {
  table.columns = {{"Model", "model"}};
  for (const ScoreColumn& column : columns) table.columns.push_back(column.column);
  for (const Contender* contender : contenders) {
    auto& row = table.rows.emplace_back(1, contender->label);
    for (const ScoreColumn& column : columns) row.emplace_back(contender->score(column.query));
  }
  return table;
}

void add_rankings(const Results& results, Document& document) {
  document.section(
      "Scores",
      std::string("An event is a pixel at or ") + (results.target.above ? "above" : "below") +
          " the threshold. CSI is hits over hits, misses and false "
          "alarms. ETS and HSS discount chance, so 0 is no skill. "
          "POD is the share of events that were forecast, FAR the share of forecast events that did "
          "not happen, and bias is forecast over observed events. "
          "Raw scores mostly measure bias, so models are compared after a quantile map that was "
          "fitted on the validation split. A dash is an undefined score.");
  document.add(headline_table(results));
  for (const double threshold : results.thresholds) {
    document.add(with_references(results,
                                 {.name = "events-" + plain_digits(threshold),
                                  .title = "All event scores " + results.target.event(threshold),
                                  .remark = "All test pixels pooled.",
                                  .folded = true},
                                 event_columns(threshold, "all", "pooled")));
  }
  if (results.target.is_tbb())
    document.add(with_references(
        results,
        {.name = "paper-protocol",
         .title = "By the DART paper's protocol",
         .remark = "The mean over scenes with at least 1% cold pixels in their central 256 × 256, with an "
                   "undefined ratio counted as 0. Leaving out clear scenes hides false alarms.",
         .folded = true},
        event_columns(results.headline, "paper", "scene_mean")));
  const auto raw = [](const char* metric) { return Query{metric, kUndefined, "raw"}; };
  document.add(with_references(
      results,
      {.name = "similarity",
       .title = "Average similarity",
       .remark =
           "Raw forecasts, all test pixels pooled. These reward smoothness, and say little about extremes.",
       .folded = true},
      {{{with_units("RMSE", results.target), "rmse", kToScale, true}, raw("rmse")},
       {{with_units("MAE", results.target), "mae", kToScale, true}, raw("mae")},
       {{"Correlation", "correlation", 3, true}, raw("correlation")},
       {{"SSIM", "ssim", 3, true}, raw("ssim")},
       {{"R²", "r2", 3, true}, raw("r2")}}));
  document.add(with_references(
      results,
      {.name = "objects",
       .title = "Objects",
       .remark = fmt::format("Connected patches of at least {} pixels {}, calibrated. "
                             "Displacement is from each observed centre to the nearest forecast one, in "
                             "scenes that have both; many small objects lower it.",
                             results.verify.object_pixels, results.event()),
       .folded = true},
      {{{"In a scene", "count", 1, true}, results.at_headline("object_count")},
       {{"Observed", "count_observed", 1}, results.at_headline("object_count_observed")},
       {{"Area (pixels)", "area", 0, true}, results.at_headline("object_area")},
       {{"Observed", "area_observed", 0}, results.at_headline("object_area_observed")},
       {{"Displacement (pixels)", "displacement", 1, true}, results.at_headline("object_displacement")}}));
}

}  // namespace dart
