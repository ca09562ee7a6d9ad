#include <algorithm>
#include <cmath>

#include "common/arrays/npy.h"
#include "common/core/csv.h"
#include "common/core/text.h"
#include "common/dataset/dataset.h"
#include "common/dataset/events.h"
#include "common/scores/contingency.h"
#include "common/scores/quantile_map.h"
#include "stages/report/maps.h"
#include "stages/report/page.h"
#include "stages/report/score_sheet.h"

namespace dart {
namespace {

constexpr size_t kMostMappedModels = 3;

std::string readable(Time time) { return iso(time).substr(0, 16).replace(10, 1, " "); }

Json describe_split(const std::string& name, const std::vector<Time>& times) {
  return {{"name", name},
          {"count", times.size()},
          {"first", readable(times.front())},
          {"last", readable(times.back())}};
}

std::string verdict(const ScoreSheet& best, size_t models, double threshold_k) {
  const View view{.threshold_k = threshold_k};
  const double csi = best.calibrated_csi(threshold_k);
  const double all_cold = best.value("every_pixel_cold", "raw", view, "csi");
  const double climatology = best.value("climatology", "calibrated", view, "csi");
  if (std::isnan(all_cold)) return "CSI was not among the metrics that were computed.";
  if (all_cold == 0)
    return fmt::format("No test pixel is at or below {:g} K, so skill there cannot be judged.", threshold_k);
  return fmt::format(
      "{}{} scores a calibrated CSI of {} for pixels at or below {:g} K. Calling every pixel cold scores {}, "
      "and "
      "calibrated climatology {}{}",
      models > 1 ? fmt::format("The best of {} models, ", models) : "", best.name() + (models > 1 ? "," : ""),
      printed(csi), threshold_k, printed(all_cold), printed(climatology),
      csi > std::fmax(all_cold, climatology) ? "." : ": the model shows no skill.");
}

Json score_tables(const std::vector<ScoreSheet>& sheets, const VerifySettings& verify) {
  std::vector<double> thresholds = verify.thresholds;
  std::ranges::stable_partition(thresholds,
                                [&](double threshold_k) { return threshold_k == verify.headline; });
  Json tables;
  for (const double threshold_k : thresholds) {
    tables.push_back({{"title", fmt::format("At or below {:g} K, all test pixels pooled", threshold_k)},
                      {"remark", ""},
                      {"rows", table_rows(sheets, {.threshold_k = threshold_k})}});
  }
  tables.push_back(
      {{"title", fmt::format("At or below {:g} K, by the DART paper's protocol", verify.headline)},
       {"remark",
        "The mean over scenes with at least 1% cold pixels in their central 256 × 256, with an undefined "
        "ratio "
        "counted as 0. Leaving out clear scenes hides false alarms."},
       {"rows", table_rows(sheets, {"paper", "scene_mean", verify.headline})}});
  return tables;
}

Json case_maps(Stage& stage, const std::vector<ScoreSheet>& sheets, const std::vector<Time>& test) {
  const Layout layout = stage.layout();
  const double threshold_k = stage.study().verify.headline;
  const Shape shape = read_sample_grids(stage).target.shape();
  std::vector<std::pair<double, Time>> by_cover;
  by_cover.reserve(test.size());
  for (const Time time : test)
    by_cover.emplace_back(cold_share(read_npy(layout.samples().target(time), shape).values, threshold_k),
                          time);
  std::ranges::sort(by_cover, std::greater());
  const std::map<size_t, const char*> picks{{0, "the most cold cloud"},
                                            {test.size() / 2, "the median scene"},
                                            {test.size() / 4, "the upper quartile"}};

  Json cases;
  for (const auto& [rank, title] : picks) {
    const auto [cover, time] = by_cover[rank];
    const Array observed = read_npy(layout.samples().target(time), shape);
    Json models;
    for (const ScoreSheet& sheet : std::span(sheets).first(std::min(sheets.size(), kMostMappedModels))) {
      const auto forecast = QuantileMap(layout.quantile_map(sheet.name()))
                                .apply(read_npy(layout.prediction(sheet.name(), "test", time), shape).values);
      Contingency table;
      table.add(forecast, observed.values, threshold_k);
      models.push_back({{"name", sheet.name()},
                        {"forecast", kelvin_map(forecast, shape, threshold_k)},
                        {"outcome", outcome_map(forecast, observed, threshold_k)},
                        {"csi", printed(kEventMetrics.front().of(table))}});
    }
    cases.push_back({{"time", readable(time)},
                     {"title", title},
                     {"cover", fmt::format("{:.1f}%", 100 * cover)},
                     {"observed", kelvin_map(observed.values, shape, threshold_k)},
                     {"models", models}});
  }
  return cases;
}

std::string report_page(Stage& stage, const std::vector<std::string>& scored, Json content) {
  const Layout layout = stage.layout();
  const VerifySettings& verify = stage.study().verify;
  std::vector<ScoreSheet> sheets;
  sheets.reserve(scored.size());
  for (const std::string& name : scored) sheets.emplace_back(name, layout.scores(name));
  std::ranges::stable_sort(sheets, std::greater(), [&](const ScoreSheet& sheet) {
    return std::fmax(sheet.calibrated_csi(verify.headline), -1);
  });

  const Split split = read_split(stage);
  for (const auto& [name, times] : split.parts()) content["splits"].push_back(describe_split(name, times));
  content["scale"]["image"] = kelvin_scale(verify.headline);
  for (const double offset : {-kColourSpanK, 0.0, kGreySpanK / 2, kGreySpanK}) {
    content["scale"]["ticks"].push_back(fmt::format("{:g} K", verify.headline + offset));
  }
  content.update({{"region", read_sample_grids(stage).target.bounds().describe()},
                  {"test", describe_split("test", split.test)},
                  {"gaps", split.gap.size()},
                  {"excluded", read_absences(layout.excluded()).size()},
                  {"verdict", verdict(sheets.front(), sheets.size(), verify.headline)},
                  {"tables", score_tables(sheets, verify)},
                  {"cases", case_maps(stage, sheets, split.test)}});
  return render_page(content);
}

/// Scores from other data or thresholds must not stand in one table with the rest.
bool has_current_scores(Stage& stage, const std::string& name) {
  const Ledger ledger(stage.workspace(), "verify", 0);
  const Json record = ledger.record(name);
  return !record.is_null() && record["settings"].value("verify", Json()) == stage.settings("verify") &&
         ledger.changed_input(record).empty() && ledger.damaged_output(record).empty();
}

void report(Stage& stage) {
  const Layout layout = stage.layout();
  std::vector<std::string> scored;
  std::vector<std::string> unscored;
  for (const std::string& name : stage.models())
    (has_current_scores(stage, name) ? scored : unscored).push_back(name);
  if (scored.empty())
    throw MissingArtifact("no model has current scores; run dart-verify first, or dart-run");
  if (!unscored.empty()) warn("left out until dart-verify has scored them: {}", fmt::join(unscored, ", "));

  const Json content{
      {"notes", read_data_notes(stage)}, {"band", stage.study().himawari.band}, {"unscored", unscored}};
  Job job{.name = "report",
          .inputs = {layout.split(), layout.excluded(), layout.samples().grids()},
          .settings = {{"content", content}, {"models", scored}, {"verify", stage.settings("verify")}},
          .make = [&](Outputs& out) { out.write(layout.report(), report_page(stage, scored, content)); }};
  const std::vector<Time> test = read_split(stage).test;
  for (const Time time : test) job.inputs.push_back(layout.samples().target(time));
  for (const std::string& name : scored) {
    job.inputs.insert(job.inputs.end(), {layout.scores(name) / "scores.csv",
                                         layout.scores(name) / "references.csv", layout.quantile_map(name)});
    for (const Time time : test) job.inputs.push_back(layout.prediction(name, "test", time));
  }
  stage.run("report", std::move(job));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage({.name = "report",
                          .summary = "Writes one HTML page with every model's scores and maps.",
                          .example = "dart-report",
                          .sections = {"verify", "note"},
                          .per_model = true},
                         argc, argv, dart::report);
}
