#include "stages/normalize/rarity.h"

#include <algorithm>
#include <map>

#include "common/core/csv.h"
#include "common/core/error.h"
#include "stages/normalize/moments.h"

namespace dart {

Rarity measure_rarity(const std::string& split, double threshold, std::vector<float> percents) {
  std::ranges::sort(percents);
  const Moments moments = Moments::of(percents);
  const size_t count = percents.size();
  return {.split = split,
          .threshold = threshold,
          .samples = count,
          .mean_percent = moments.mean,
          .std_percent = moments.deviation(),
          .median_percent = (percents[(count - 1) / 2] + percents[count / 2]) / 2.0,
          .samples_with_none = static_cast<size_t>(std::ranges::count(percents, 0.0F)),
          .samples_under_one_percent =
              static_cast<size_t>(std::ranges::lower_bound(percents, 1.0F) - percents.begin())};
}

std::string rarity_csv(const std::vector<Rarity>& rows, const Target& target) {
  CsvWriter table({"split", target.column("threshold"), "samples", "mean_percent", "std_percent",
                   "median_percent", "samples_with_none", "samples_under_one_percent"});
  for (const Rarity& row : rows) {
    table.add({row.split, csv_number(row.threshold), std::to_string(row.samples),
               csv_number(row.mean_percent), csv_number(row.std_percent), csv_number(row.median_percent),
               std::to_string(row.samples_with_none), std::to_string(row.samples_under_one_percent)});
  }
  return table.text();
}

std::string rarity_tables(const std::vector<Rarity>& rows, const Target& target) {
  std::map<double, std::string, std::greater<>> cover;
  std::string training;
  const auto label = [&](double threshold) {
    return fmt::format("\n  {} {:<13}", target.above ? ">=" : "<=", target.amount(threshold));
  };
  for (const Rarity& row : rows) {
    cover[target.oriented(row.threshold)] +=
        fmt::format("{:>18}", fmt::format("{:.2f} +- {:.2f}", row.mean_percent, row.std_percent));
    if (row.split != "train") continue;
    const auto share = [&](size_t count) {
      return fmt::format("{} ({:.1f}%)", count,
                         100 * static_cast<double>(count) / static_cast<double>(row.samples));
    };
    training += fmt::format("{}{:>17.2f}%{:>18}{:>18}", label(row.threshold), row.median_percent,
                            share(row.samples_with_none), share(row.samples_under_one_percent));
  }
  const auto heading = [](const char* first, const char* second, const char* third) {
    return fmt::format("\n{:>36}{:>18}{:>18}", first, second, third);
  };
  std::string text =
      "Table 1: event pixels in a sample, in % (mean +- deviation)" + heading("train", "val", "test");
  for (const auto& [oriented, cells] : cover) text += label(target.oriented(oriented)) + cells;
  return text + "\nTable 2: training samples by their event pixels" +
         heading("median", "with none", "under 1%") + training;
}

}  // namespace dart
