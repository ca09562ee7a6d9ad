#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/stage/stage.h"

// What dart-catalog hands on, and how the fetching stages say what they could not get.
namespace dart {

/// In order.
std::vector<Time> read_events(Stage& stage);

/// The region with its box resolved: one given as a vector file is read from what dart-catalog wrote.
RegionSettings read_region(Stage& stage);

/// North, south, west, east and step, as events/region.json and records hold them.
Json region_json(const RegionSettings& region);
Box box_in(const Json& region);

/// Times with the reason why each has no sample.
using Absences = std::map<Time, std::string>;

std::string absences_csv(const Absences& absences);

/// Empty if there is no such file.
Absences read_absences(const fs::path& path);

/// The manifest's times, in order.
std::vector<Time> read_manifest_times(Stage& stage);

}  // namespace dart
