#include "stages/verify/score_tables.h"

#include "common/core/csv.h"
#include "common/core/parallel.h"

namespace dart {
namespace {

using Cells = std::vector<std::string>;
using Estimates = std::vector<Estimate>;

/// One tally's estimates of the metrics that were asked for.
struct Result {
  const Series* series;
  const Tally* tally;
  std::string cohort;     ///< or the stratum
  std::string aggregate;  ///< or its group
  Estimates estimates;

  [[nodiscard]] bool is_stratum() const { return cohort != "all" && cohort != "paper"; }
  [[nodiscard]] bool is_headline() const { return cohort == "all" && aggregate == "pooled"; }
};

std::vector<Result> estimate_all(const Verification& verification) {
  std::vector<Result> results;
  for (const Series& series : verification.series) {
    for (const char* aggregate : {"pooled", "scene_mean"})
      results.push_back({&series, &series.all, "all", aggregate});
    for (const char* aggregate : {"pooled", "scene_mean"})
      results.push_back({&series, &series.paper, "paper", aggregate});
    for (const auto& [group, tally] : series.strata) {
      if (series.reference != "climatology" || series.variant != "raw")
        results.push_back({&series, &tally, group.first, std::to_string(group.second)});
    }
  }
  const Bootstrap bootstrap(verification.scenes.block_count(), verification.scope.settings.draws);
  parallel_for(results.size(), verification.threads, [&](size_t index) {
    Result& result = results[index];
    result.estimates = result.aggregate == "scene_mean" ? result.tally->scene_means(bootstrap)
                                                        : result.tally->pooled(bootstrap);
    std::erase_if(result.estimates, [&](const Estimate& one) {
      return !verification.choice.wants(one.metric) || (!std::isnan(one.x) && !result.is_headline());
    });
    for (Estimate& one : result.estimates) {
      if (!result.is_headline()) one.draws = std::vector<double>();
    }
  });
  return results;
}

Cells joined(Cells first, const Cells& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

std::string short_number(double value) { return std::isnan(value) ? "" : fmt::format("{:.6g}", value); }

Cells numbers_of(const Estimate& one, const Target& target) {
  return {csv_number(target.oriented(one.threshold)), std::string(one.metric), csv_number(one.value),
          short_number(one.interval.low), short_number(one.interval.high)};
}

void write_estimates(const std::vector<Result>& results, const Target& target, const fs::path& folder,
                     Outputs& out) {
  const Cells ending{target.column("threshold"), "metric", "value", "ci_low", "ci_high"};
  CsvWriter scores(joined({"variant", "cohort", "aggregate"}, ending));
  CsvWriter references(joined({"reference", "variant", "cohort", "aggregate"}, ending));
  CsvWriter curves(joined({"reference", "variant", "x"}, ending));
  CsvWriter strata(joined({"reference", "variant", "stratum", "group", "scenes"}, ending));
  for (const auto& result : results) {
    const std::string& reference = result.series->reference;
    const std::string& variant = result.series->variant;
    for (const Estimate& one : result.estimates) {
      const Cells numbers = numbers_of(one, target);
      if (result.is_stratum()) {
        strata.add(joined(
            {reference, variant, result.cohort, result.aggregate, std::to_string(result.tally->scenes())},
            numbers));
      } else if (!std::isnan(one.x)) {
        curves.add(joined({reference, variant, short_number(one.x)}, numbers));
      } else if (reference.empty()) {
        scores.add(joined({variant, result.cohort, result.aggregate}, numbers));
      } else {
        references.add(joined({reference, variant, result.cohort, result.aggregate}, numbers));
      }
    }
  }
  out.write(folder / "scores.csv", scores.text());
  out.write(folder / "references.csv", references.text());
  out.write(folder / "curves.csv", curves.text());
  out.write(folder / "strata.csv", strata.text());
}

bool at_headline(const Estimate& one, double headline) {
  return std::isnan(one.x) && (std::isnan(one.threshold) || one.threshold == headline);
}

/// Subtracting two models' columns gives the draws of their paired difference.
std::string draws_csv(const std::vector<Result>& results, double headline) {
  const std::set<std::string_view> kept{"csi", "ets", "rmse", "crps", "brier_skill"};
  Cells header{"draw"};
  std::vector<const std::vector<double>*> columns;
  for (const Result& result : results) {
    for (const Estimate& one :
         result.is_headline() ? std::span(result.estimates) : std::span<const Estimate>()) {
      if (!kept.contains(one.metric) || !at_headline(one, headline)) continue;
      const std::string& reference = result.series->reference;
      header.push_back(fmt::format("{}.{}.{}", reference.empty() ? "forecast" : reference,
                                   result.series->variant, one.metric));
      columns.push_back(&one.draws);
    }
  }
  CsvWriter csv(header);
  for (size_t draw = 0; !columns.empty() && draw < columns.front()->size(); ++draw) {
    Cells row{std::to_string(draw)};
    for (const auto* column : columns) row.push_back(short_number((*column)[draw]));
    csv.add(row);
  }
  return csv.text();
}

std::string scenes_csv(const Verification& verification) {
  const Target& target = verification.scope.target;
  Cells header{"timestamp",    "variant", target.column("threshold"), "paper_cohort", "hits",
               "false_alarms", "misses",  "correct_negatives"};
  for (const EventMetric& metric : kEventMetrics) header.emplace_back(metric.name);
  CsvWriter csv(joined(header, {"rmse", "episode"}));
  for (const Series& series : verification.series) {
    for (size_t index = 0; series.reference.empty() && index < series.scenes.size(); ++index) {
      const Series::Scene& scene = series.scenes[index];
      for (size_t level = 0; level < scene.tables.size(); ++level) {
        const Contingency& table = scene.tables[level];
        Cells row{verification.scenes.names[index], series.variant,
                  csv_number(target.oriented(verification.scope.thresholds[level])),
                  scene.in_paper_cohort ? "1" : "0"};
        for (const int64_t count : {table.hits, table.false_alarms, table.misses, table.correct_negatives})
          row.push_back(std::to_string(count));
        for (const EventMetric& metric : kEventMetrics) row.push_back(csv_number(metric.of(table)));
        csv.add(joined(row, {csv_number(scene.rmse), std::to_string(verification.scenes.blocks[index])}));
      }
    }
  }
  return csv.text();
}

const Estimate* find_estimate(const Result& result, std::string_view metric, double headline) {
  const auto found = std::ranges::find_if(result.estimates, [&](const Estimate& one) {
    return one.metric == metric && at_headline(one, headline);
  });
  return found == result.estimates.end() ? nullptr : &*found;
}

/// Errors in any units must stay readable.
std::string summary_number(double value) {
  const double size = std::abs(value);
  return size >= 1000 || (size > 0 && size < 0.001) ? fmt::format("{:.1e}", value)
                                                    : fmt::format("{:.3f}", value);
}

std::string summary(const Verification& verification, const std::vector<Result>& results) {
  const double headline = verification.scope.headline;
  std::vector<std::string_view> metrics{"csi", "ets", "pod", "far", "bias", "fss_25", "rmse"};
  if (verification.scope.members > 1)
    metrics = {"csi", "bias", "rmse", "crps", "crpss", "ssr", "brier_skill"};
  std::erase_if(metrics, [&](std::string_view metric) {
    return find_estimate(results.front(), metric, headline) == nullptr;
  });
  const Target& target = verification.scope.target;
  std::string text = fmt::format("pooled over {} scenes, {}\n{:28}", verification.scenes.names.size(),
                                 target.event(target.oriented(headline)), "");
  for (const std::string_view metric : metrics) text += fmt::format(" {:>7}", metric);
  for (const Result& result : results) {
    if (!result.is_headline()) continue;
    const Series& series = *result.series;
    text += fmt::format("\n  {:26}", (series.reference.empty() ? "forecast" : series.reference) +
                                         (series.variant == "raw" ? "" : ", calibrated"));
    for (const std::string_view metric : metrics) {
      const Estimate* one = find_estimate(result, metric, headline);
      text +=
          fmt::format(" {:>{}}", one == nullptr || std::isnan(one->value) ? "-" : summary_number(one->value),
                      std::max<size_t>(metric.size(), 7));
    }
  }
  return text;
}

}  // namespace

void add_pooled_rows(const Verification& verification, const std::vector<std::string>& prefix,
                     CsvWriter& table) {
  for (const Result& result : estimate_all(verification)) {
    for (const Estimate& one :
         result.is_headline() ? std::span(result.estimates) : std::span<const Estimate>()) {
      if (std::isnan(one.x))
        table.add(joined(joined(prefix, {result.series->reference, result.series->variant}),
                         numbers_of(one, verification.scope.target)));
    }
  }
}

std::string write_scores(const Verification& verification, const fs::path& folder, Outputs& out) {
  const std::vector<Result> results = estimate_all(verification);
  const double headline = verification.scope.headline;
  write_estimates(results, verification.scope.target, folder, out);
  out.write(folder / "draws.csv", draws_csv(results, headline));
  out.write(folder / "scenes.csv", scenes_csv(verification));
  for (const Series& series : verification.series) {
    for (const auto& [metric, map] : series.maps ? series.maps->maps() : std::map<std::string, Array>())
      out.write_npy(folder / "maps" / fmt::format("{}_{}.npy", series.variant, metric), map);
  }
  std::vector<std::string> notes = verification.notes;
  if (const double uncovered = verification.series.front().uncovered(); uncovered > 0)
    notes.push_back(
        fmt::format("The forecast has no value at {:.3g}% of the observed pixels, which count in no score.",
                    100 * uncovered));
  if (!notes.empty()) out.write(folder / "notes.txt", fmt::format("{}\n", fmt::join(notes, "\n")));
  std::string text = summary(verification, results);
  for (const std::string& note : notes) text += "\n  Note: " + note;
  return text;
}

}  // namespace dart
