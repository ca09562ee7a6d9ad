#include "common/dataset/events.h"

#include <algorithm>

#include "common/core/csv.h"
#include "common/core/text.h"

namespace dart {

std::vector<Time> read_events(Stage& stage) {
  const fs::path path = stage.input(stage.layout().events());
  const std::string text = read_file(path);
  std::vector<Time> events;
  for (const std::string_view line : split(trim(text), "\n")) {
    const auto parsed = try_parse_time(line);
    if (!parsed) throw InputError("{}: '{}' is not a time; rerun dart-catalog", path, excerpt(line));
    events.push_back(parsed->time);
  }
  std::ranges::sort(events);
  events.erase(std::ranges::unique(events).begin(), events.end());
  return events;
}

RegionSettings read_region(Stage& stage) {
  RegionSettings region = stage.study().region;
  if (!region.path.empty()) region.box = box_in(read_json(stage.input(stage.layout().region())));
  return region;
}

Box box_in(const Json& region) {
  return {region.at("north"), region.at("south"), region.at("west"), region.at("east")};
}

Json region_json(const RegionSettings& region) {
  const auto& [north, south, west, east] = region.box;
  return {{"north", north}, {"south", south}, {"west", west}, {"east", east}, {"step", region.step}};
}

std::string absences_csv(const Absences& absences) {
  CsvWriter table({"timestamp", "reason"});
  for (const auto& [time, reason] : absences) table.add({iso(time), reason});
  return table.text();
}

Absences read_absences(const fs::path& path) {
  Absences absences;
  if (!fs::exists(path)) return absences;
  for (const CsvRow& row : read_csv(path, {"timestamp", "reason"})) {
    absences[parse_time(row.at("timestamp"))] = row.at("reason");
  }
  return absences;
}

std::vector<Time> read_manifest_times(Stage& stage) {
  std::vector<Time> times;
  for (const CsvRow& row : read_csv(stage.input(stage.layout().manifest()), {"timestamp"})) {
    times.push_back(parse_time(row.at("timestamp")));
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace dart
