#include "common/dataset/events.h"
#include "stages/report/sections.h"

namespace dart {
namespace {

Chart rarity_histogram(const Results& results) {
  const std::vector<double> upper_percents{0, 1, 5, 10, 20, 40, 100};
  Chart chart{"How rare events are",
              {.label = fmt::format("Share of a scene {} (%)", results.event()),
               .categories = {"none", "0–1", "1–5", "5–10", "10–20", "20–40", "40+"}},
              {"Scenes of the split (%)", 0}};
  const std::vector<CsvRow> rows =
      read_csv(results.layout.cover(), {"split", results.target.column("threshold"), "percent"});
  for (int colour = 0; const auto& [name, times] : results.split.parts()) {
    Trace& bars = chart.traces.emplace_back(Trace{name, Trace::Style::kBars, colour++});
    for (size_t bin = 0; bin < upper_percents.size(); ++bin)
      bars.points.push_back({static_cast<double>(bin), 0});
    for (const CsvRow& row : rows) {
      if (row.at("split") != name || number_in(row, results.target.column("threshold")) != results.headline)
        continue;
      bars.points
          .at(std::ranges::lower_bound(upper_percents, number_in(row, "percent")) - upper_percents.begin())
          .y += 100 / static_cast<double>(times.size());
    }
  }
  return chart;
}

}  // namespace

void add_training(const Results& results, Document& document) {
  constexpr size_t kMostCharts = 6;
  size_t drawn = 0;
  for (const Contender& contender : results.contenders) {
    if (drawn == kMostCharts || contender.settings.maker() != "train" ||
        !fs::exists(results.layout.history(contender.first().name())))
      continue;
    if (drawn++ == 0)
      document.section("Training",
                       "The leading networks, with a line for each seed. The weights of the lowest "
                       "validation loss are the ones scored. Different losses cannot be compared.");
    Chart chart{"Loss by epoch", {"Epoch"}, {"Loss"}};
    for (const ScoreSheet& seed : contender.seeds) {
      const bool is_first = chart.traces.empty();
      Trace train{is_first ? "training" : "", Trace::Style::kDashed, 0};
      Trace val{is_first ? "validation" : "", Trace::Style::kLineAndDots, 1};
      for (const CsvRow& row :
           read_csv(results.layout.history(seed.name()), {"epoch", "train_loss", "val_loss"})) {
        train.points.push_back({number_in(row, "epoch"), number_in(row, "train_loss")});
        val.points.push_back({number_in(row, "epoch"), number_in(row, "val_loss")});
      }
      chart.traces.insert(chart.traces.end(), {train, val});
    }
    document.add("training-" + contender.first().name(), chart, contender.label);
  }
}

void add_data(const Results& results, Document& document) {
  const Absences excluded = read_absences(results.layout.excluded());
  document.section("Data", fmt::format("Left out between splits, so that no weather episode lies on both "
                                       "sides: {}. Excluded for want of an observation or predictors: {}.",
                                       results.split.gap.size(), excluded.size()));
  Table splits{"splits",
               "Splits",
               "By time, in UTC.",
               {{"Split", "split"}, {"Scenes", "scenes", 0}, {"First", "first"}, {"Last", "last"}}};
  for (const auto& [name, times] : results.split.parts())
    splits.rows.push_back(
        {name, Value{static_cast<double>(times.size())}, readable(times.front()), readable(times.back())});
  document.add(splits);
  document.add("rarity", rarity_histogram(results), "Splits that differ here are calibrated less well.");
  Table reasons{"excluded", "What was excluded", "", {{"Time (UTC)", "timestamp"}, {"Reason", "reason"}},
                {},         excluded.size() > 10};
  for (const auto& [time, reason] : excluded) reasons.rows.push_back({readable(time), reason});
  document.add(reasons);
}

}  // namespace dart
