#include <algorithm>

#include "common/dataset/events.h"
#include "stages/observe/pairing.h"

namespace dart {
namespace {

void write_scene(const Archive& archive, const Archive::Slot* slot, Time time, const fs::path& path,
                 Outputs& out) {
  if (const auto scene = slot != nullptr ? archive.read(*slot, time) : std::nullopt) {
    out.write(path, netcdf_bytes(*scene));
    return;
  }
  const std::string reason =
      slot == nullptr ? "observations.path has none for this time"
                      : slot->files.front().filename().string() + " has none that reaches the region";
  out.write(absences_of(path), absences_csv({{time, "no image: " + reason}}));
}

void observe(Stage& stage) {
  const Study& study = stage.study();
  if (!study.observes())
    throw InputError(
        "the study has no `observations`; add that section, like {{path: rain.nc, quantity: rain}}");
  const Layout layout = stage.layout();
  const std::vector<Time> events = read_events(stage);
  stage.check_only(events);
  const RegionSettings region = read_region(stage);
  const Archive archive(study.observations, study.workdir, region.grid(), stage.threads());
  check_levels(study, archive.quantity());
  const auto pairs = pair_with_events(archive, events);
  // Files that serve none of the events point to a mistake in the settings, not to gaps in an archive.
  if (pairs.empty()) {
    throw InputError(
        "none of the {} events, from {} to {}, has an image. The files hold {}; set `period` or "
        "catalog.times to match",
        events.size(), iso(events.front()), iso(events.back()), archive.describe());
  }

  const Json settings{{"region", region_json(region)},
                      {"quantity", archive.quantity()},
                      {"variable", archive.variable()},
                      {"stated_units", study.observations.quantity.units},
                      {"period_minutes", archive.period_minutes()}};
  std::vector<Job> jobs;
  for (const Time time : events) {
    if (!stage.selects(time)) continue;
    const Archive::Slot* slot = pairs.contains(time) ? pairs.at(time) : nullptr;
    Job& job = jobs.emplace_back(
        Job{.name = stamp(time), .time = time, .settings = settings, .make = [&, slot, time](Outputs& out) {
              write_scene(archive, slot, time, layout.observation(time), out);
            }});
    if (slot == nullptr) continue;
    job.inputs = slot->files;
    job.settings["source_time"] = iso(slot->time);
  }
  stage.run("scenes", std::move(jobs));
  if (!stage.arguments().dry_run && std::ranges::all_of(events, [&](Time time) {
        return fs::exists(absences_of(layout.observation(time)));
      })) {
    throw InputError("the region ({}) is outside {} and every other file for its events; change the region",
                     region.box.describe(), pairs.begin()->second->files.front());
  }
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage(
      {.name = "observe",
       .summary = "Puts each event's observations on the target grid, from NetCDF, HDF5, GRIB or GeoTIFF.",
       .example = "dart-observe --set observations.path=rain/ --set observations.quantity=rain",
       .sections = {"observations", "region"},
       .algorithm_version = 2,
       .per_item = true},
      argc, argv, dart::observe);
}
