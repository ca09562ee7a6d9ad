#include "stages/verify/score_tables.h"

#include <cmath>

#include "common/core/csv.h"
#include "common/core/text.h"

namespace dart {
namespace {

using Cells = std::vector<std::string>;

/// One metric at one threshold.
struct Measure {
  std::string metric;
  double threshold_k;
  std::function<double(const Tally&)> of;
};

std::vector<Measure> measures_of(const Verification& verification) {
  std::vector<Measure> measures;
  const std::vector<double>& thresholds = verification.settings.thresholds;
  for (size_t level = 0; level < thresholds.size(); ++level) {
    for (const EventMetric& metric : kEventMetrics) {
      measures.push_back({std::string(metric.name), thresholds[level],
                          [&metric, level](const Tally& tally) { return metric.of(tally.tables[level]); }});
    }
  }
  measures.push_back({"rmse", kUndefined, [](const Tally& tally) { return tally.error.rmse(); }});
  std::erase_if(measures,
                [&](const Measure& measure) { return !verification.metrics.contains(measure.metric); });
  return measures;
}

std::vector<Tally> cohort_of(const Series& series, std::string_view cohort) {
  std::vector<Tally> tallies;
  for (const SceneScores& scene : series.scenes) {
    if (cohort == "all") tallies.push_back(scene.all);
    if (cohort == "paper" && scene.paper) tallies.push_back(*scene.paper);
  }
  return tallies;
}

double pooled(const std::vector<Tally>& tallies, const Measure& measure) {
  Tally total;
  for (const Tally& tally : tallies) total.merge(tally);
  return tallies.empty() ? kUndefined : measure.of(total);
}

/// The paper counts an undefined ratio as 0; otherwise such a scene is left out.
double scene_mean(const std::vector<Tally>& tallies, const Measure& measure, bool undefined_is_zero) {
  double sum = 0;
  double count = 0;
  for (const Tally& tally : tallies) {
    const double value = measure.of(tally);
    sum += std::isnan(value) ? 0 : value;
    count += !std::isnan(value) || undefined_is_zero ? 1 : 0;
  }
  return count == 0 ? kUndefined : sum / count;
}

std::vector<Cells> score_rows(const Series& series, const std::vector<Measure>& measures) {
  std::vector<Cells> rows;
  for (const std::string cohort : {"all", "paper"}) {
    const std::vector<Tally> tallies = cohort_of(series, cohort);
    for (const std::string aggregate : {"pooled", "scene_mean"}) {
      for (const Measure& measure : measures) {
        const double value =
            aggregate == "pooled"
                ? pooled(tallies, measure)
                : scene_mean(tallies, measure, cohort == "paper" && measure.metric != "rmse");
        rows.push_back({series.variant, cohort, aggregate, csv_number(measure.threshold_k), measure.metric,
                        csv_number(value), "", ""});
      }
    }
  }
  return rows;
}

std::string scenes_csv(const Verification& verification) {
  Cells header{"timestamp", "variant",      "threshold_k", "paper_cohort",
               "hits",      "false_alarms", "misses",      "correct_negatives"};
  for (const EventMetric& metric : kEventMetrics) header.emplace_back(metric.name);
  header.emplace_back("rmse");
  CsvWriter csv(header);
  for (const Series& series : verification.series) {
    for (size_t index = 0; series.reference.empty() && index < series.scenes.size(); ++index) {
      const SceneScores& scene = series.scenes[index];
      for (size_t level = 0; level < scene.all.tables.size(); ++level) {
        const Contingency& table = scene.all.tables[level];
        Cells row{verification.scene_names[index], series.variant,
                  csv_number(verification.settings.thresholds[level]), scene.paper ? "1" : "0"};
        for (const int64_t count : {table.hits, table.false_alarms, table.misses, table.correct_negatives})
          row.push_back(std::to_string(count));
        for (const EventMetric& metric : kEventMetrics) row.push_back(csv_number(metric.of(table)));
        row.push_back(csv_number(scene.all.error.rmse()));
        csv.add(row);
      }
    }
  }
  return csv.text();
}

}  // namespace

void Verification::add_every_pixel_cold() {
  Series cold{"every_pixel_cold", "raw", {}};
  for (const SceneScores& scene : series.front().scenes) cold.scenes.push_back(every_pixel_cold(scene));
  series.push_back(std::move(cold));
}

void Verification::write(const fs::path& folder, Outputs& out) const {
  const auto after = [](const std::string& first, Cells rest) {
    rest.insert(rest.begin(), first);
    return rest;
  };
  const Cells header{"variant", "cohort", "aggregate", "threshold_k", "metric", "value", "ci_low", "ci_high"};
  CsvWriter scores(header);
  CsvWriter references(after("reference", header));
  const std::vector<Measure> measures = measures_of(*this);
  for (const Series& one : series) {
    for (const Cells& row : score_rows(one, measures)) {
      if (one.reference.empty()) {
        scores.add(row);
      } else {
        references.add(after(one.reference, row));
      }
    }
  }
  out.write(folder / "scores.csv", scores.text());
  out.write(folder / "references.csv", references.text());
  out.write(folder / "scenes.csv", scenes_csv(*this));
  if (!notes.empty()) out.write(folder / "notes.txt", fmt::format("{}\n", fmt::join(notes, "\n")));
}

std::string Verification::summary() const {
  std::vector<Measure> measures = measures_of(*this);
  std::erase_if(measures, [&](const Measure& measure) {
    return measure.metric != "rmse" && measure.threshold_k != settings.headline;
  });
  std::string text = fmt::format("pooled over {} scenes, at or below {:g} K\n{:28}", scene_names.size(),
                                 settings.headline, "");
  for (const Measure& measure : measures) text += fmt::format("{:>8}", measure.metric);
  for (const Series& one : series) {
    text += fmt::format("\n  {:26}", (one.reference.empty() ? "forecast" : one.reference) +
                                         (one.variant == "raw" ? "" : ", calibrated"));
    for (const Measure& measure : measures) {
      const double value = pooled(cohort_of(one, "all"), measure);
      text += fmt::format("{:>8}", std::isnan(value) ? "-" : fmt::format("{:.3f}", value));
    }
  }
  for (const std::string& note : notes) text += "\n  Note: " + note;
  return text;
}

std::set<std::string> parse_metrics(const std::string& list) {
  std::vector<std::string> known{"rmse"};
  for (const EventMetric& metric : kEventMetrics) known.emplace_back(metric.name);
  if (list.empty()) return {known.begin(), known.end()};
  std::set<std::string> metrics;
  for (const std::string_view typed : split(list, ",")) {
    const std::string name = lower(trim(typed));
    if (std::ranges::count(known, name) == 0)
      throw InputError("--metrics: '{}' is not one of {}", excerpt(name), fmt::join(known, ", "));
    metrics.insert(name);
  }
  return metrics;
}

}  // namespace dart
