#include "stages/catalog/detected_rivers.h"

#include "common/core/csv.h"
#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/scores/contingency.h"
#include "common/sources/rivers.h"

namespace dart {

Detection detect_rivers(const std::vector<fs::path>& files, const Box& region, const std::set<Time>& steps,
                        const RiverSettings& settings, int threads) {
  const FieldIndex index(wanted_for_rivers(region), files, steps);
  Detection detection;
  for (const FieldKey& key : index.keys()) detection.checked.insert(*key.time);
  if (detection.checked.empty()) index.refuse_empty("catalog.detect");
  if (detection.checked.size() < steps.size())
    warn("catalog.detect has fields for {} of the period's {} steps", detection.checked.size(), steps.size());
  const std::vector<Time> times(detection.checked.begin(), detection.checked.end());
  std::vector<char> found(times.size());
  parallel_for(times.size(), threads,
               [&](size_t step) { found[step] = has_river(index, times[step], region, settings) ? 1 : 0; });
  for (size_t step = 0; step < times.size(); ++step) {
    if (found[step] != 0) detection.rivers.insert(times[step]);
  }
  if (detection.rivers.empty())
    throw InputError(
        "catalog.detect: no river touches the region at any of its {} steps; widen the period, or lower "
        "river.ivt",
        times.size());
  return detection;
}

std::string agreement_csv(const Detection& detection, const std::set<Time>& catalogued) {
  Contingency table;
  for (const Time time : detection.checked) {
    const bool listed = catalogued.contains(time);
    ++(detection.rivers.contains(time) ? (listed ? table.hits : table.false_alarms)
                                       : (listed ? table.misses : table.correct_negatives));
  }
  inform("the detector and the catalog agree on {} rivers; {} are the detector's alone, and {} the catalog's",
         table.hits, table.false_alarms, table.misses);
  CsvWriter csv({"metric", "value"});
  for (const auto& [name, count] : {std::pair("both", table.hits),
                                    {"detector_only", table.false_alarms},
                                    {"catalog_only", table.misses},
                                    {"neither", table.correct_negatives}})
    csv.add({name, std::to_string(count)});
  for (const EventMetric& metric : kEventMetrics)
    csv.add({std::string(metric.name), csv_number(metric.of(table))});
  return csv.text();
}

}  // namespace dart
