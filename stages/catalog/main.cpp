#include "common/dataset/events.h"
#include "common/settings/prerequisites.h"
#include "common/vector/shapes.h"
#include "common/vector/vector_region.h"
#include "stages/catalog/detected_rivers.h"
#include "stages/catalog/padded_region.h"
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

/// The region of a work folder from a release that did not pad, whose downloads and models stay in use.
std::optional<RegionSettings> stored_bare_region(Stage& stage) {
  RegionSettings bare = stage.study().region;
  Json record = stage.ledger().record("events");
  if (bare.margin || record.is_null() || record["settings"].contains("margin")) return std::nullopt;
  bare.box = on_steps(bounds_of_vector_file(bare.path), bare.step);
  return region_json(bare) == record["settings"]["region"] ? std::optional(bare) : std::nullopt;
}

void list_events(Stage& stage) {
  const Study& study = stage.study();
  RegionSettings region = study.region;
  Job job{.name = "events"};
  if (!region.path.empty()) {
    job.inputs = files_of_shapes(region.path, "region.path");
    const std::optional<RegionSettings> stored = stored_bare_region(stage);
    if (!stored) job.settings["margin"] = region.margin ? Json(*region.margin) : Json();
    region = stored ? *stored : padded_region(study);
  }
  const bool listed = !study.catalog.times.empty();
  const auto files =
      listed ? find_files({study.catalog.times}, "catalog.times") : find_catalog_files(study.catalog);
  job.inputs.insert(job.inputs.end(), files.begin(), files.end());
  job.settings.update(
      {{"region", region_json(region)}, {"period", listed ? Json() : stage.settings("period")}});

  const std::vector<fs::path> wide = find_files(study.catalog.detect, "catalog.detect");
  job.inputs.insert(job.inputs.end(), wide.begin(), wide.end());
  constexpr int kFluxVersion = 2;  // raised when the same fields would give another flux
  if (!wide.empty())
    job.settings.update({{"river", stage.settings("river")}, {"flux_version", kFluxVersion}});
  job.make = [&](Outputs& out) {
    std::set<Time> events = listed ? read_time_list(study.catalog.times) : period_steps(study.period);
    check_count(events.size(), "catalog.times");
    const Detection detection =
        wide.empty() ? Detection() : detect_rivers(wide, region.box, events, study.river, out.threads());
    if (!wide.empty()) events = detection.checked;
    if (!study.catalog.path.empty()) {
      const fs::path scratch = study.workdir / "cache/catalog";
      remove_temporary_folders(scratch);  // what a killed run left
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
