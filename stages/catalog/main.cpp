#include "common/dataset/events.h"
#include "common/settings/prerequisites.h"
#include "common/vector/vector_region.h"
#include "stages/catalog/detected_rivers.h"
#include "stages/catalog/river_catalog.h"
#include "stages/catalog/time_list.h"

namespace dart {
namespace {

constexpr size_t kMostEvents = 1'000'000;

void check_count(size_t count, std::string_view setting) {
  if (count > kMostEvents)
    throw InputError("{}: {} times are over the limit of {}", setting, count, kMostEvents);
}

std::set<Time> period_steps(const PeriodSettings& period) {
  const std::chrono::hours interval{period.every_hours};
  check_count((period.end - period.start) / interval, "period");
  std::set<Time> steps;
  for (Time time = period.start; time <= period.end; time += interval) steps.insert(steps.end(), time);
  return steps;
}

void list_events(Stage& stage) {
  const Study& study = stage.study();
  RegionSettings region = study.region;
  Job job{.name = "events"};
  if (!region.path.empty()) {
    job.inputs = find_files({region.path}, "region.path");
    region.box = bounds_of_vector_file(region.path, region.step);
    settle_region(region);
  }
  const bool listed = !study.catalog.times.empty();
  const auto files =
      listed ? find_files({study.catalog.times}, "catalog.times") : find_catalog_files(study.catalog);
  job.inputs.insert(job.inputs.end(), files.begin(), files.end());
  job.settings = {{"region", region_json(region)}, {"period", listed ? Json() : stage.settings("period")}};

  const std::vector<fs::path> wide = find_files(study.catalog.detect, "catalog.detect");
  job.inputs.insert(job.inputs.end(), wide.begin(), wide.end());
  if (!wide.empty()) job.settings["river"] = stage.settings("river");
  job.make = [&](Outputs& out) {
    std::set<Time> events = listed ? read_time_list(study.catalog.times) : period_steps(study.period);
    check_count(events.size(), "catalog.times");
    const Detection detection =
        wide.empty() ? Detection() : detect_rivers(wide, region.box, events, study.river, out.threads());
    if (!wide.empty()) events = detection.checked;
    if (!study.catalog.path.empty()) {
      const fs::path scratch = study.workdir / "cache/catalog";
      fs::remove_all(scratch);  // what a killed run left
      events = find_river_times(files, region.box, events, scratch, out.threads());
    }
    if (!wide.empty() && !study.catalog.path.empty())
      out.write(stage.layout().events().parent_path() / "agreement.csv", agreement_csv(detection, events));
    if (!wide.empty()) events = detection.rivers;
    std::string text;
    for (const Time time : events) text += iso(time) + "\n";
    out.write(stage.layout().events(), text);
    out.write_json(stage.layout().region(), region_json(region));
    inform("{} events, from {} to {}", events.size(), iso(*events.begin()), iso(*events.rbegin()));
  };
  stage.run("events", job);
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage(
      {.name = "catalog",
       .summary = "Lists the study's times, from a river catalog, a list, or the whole period.",
       .example = "dart-catalog --set period.start=2017-01-01",
       .sections = {"catalog", "period", "region", "river"}},
      argc, argv, dart::list_events);
}
