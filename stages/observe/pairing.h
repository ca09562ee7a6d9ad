#pragma once

#include "stages/observe/archive.h"

namespace dart {

/// The maps for each event that has some. Those of the event's own time come first. A map at a time of day
/// that no event has serves the start of its period or, if it is daily and the events are too, the event of
/// its day.
std::map<Time, const Archive::Slot*> pair_with_events(const Archive& archive,
                                                      const std::vector<Time>& events);

}  // namespace dart
