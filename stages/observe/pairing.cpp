#include "stages/observe/pairing.h"

#include <algorithm>

namespace dart {
namespace {

using std::chrono::days;
using std::chrono::seconds;

/// A satellite's image bears the time of its first line, which comes some minutes into the slot.
constexpr std::chrono::minutes kScanLength{10};

seconds clock_of(Time time) { return time - std::chrono::floor<days>(time); }

/// Without bounds, only rain that is given once a day, as a total or in mm/day, can be taken for the whole
/// day's.
bool holds_daily_rain(const Archive& archive) {
  const Target& quantity = archive.quantity();
  const seconds clock = clock_of(archive.slots().begin()->first);
  return quantity.is_rain() && (quantity.units == "mm/day" || is_depth(quantity.units)) &&
         std::ranges::all_of(archive.slots(),
                             [&](const auto& slot) { return clock_of(slot.first) == clock; });
}

}  // namespace

std::map<Time, const Archive::Slot*> pair_with_events(const Archive& archive,
                                                      const std::vector<Time>& events) {
  std::set<seconds> clocks;
  for (const Time event : events) clocks.insert(clock_of(event));
  const bool is_daily_rain = holds_daily_rain(archive);
  const auto event_for = [&](const Archive::Slot& slot) {
    const auto& [time, files, period, is_dated_by_day] = slot;
    if (clocks.contains(clock_of(time))) return time;
    if (period && clocks.contains(clock_of(period->start))) return period->start;
    if (clocks.size() == 1 && (period ? period->length() == days{1} : is_dated_by_day || is_daily_rain))
      return std::chrono::floor<days>(period ? period->start + period->length() / 2 : time) + *clocks.begin();
    const auto after = std::ranges::upper_bound(events, time);
    return archive.quantity().is_tbb() && after != events.begin() && time < after[-1] + kScanLength
               ? after[-1]
               : time;
  };
  std::map<Time, const Archive::Slot*> pairs;
  for (const auto& [time, slot] : archive.slots()) {
    const Time event = event_for(slot);
    if (std::ranges::binary_search(events, event) && (event == time || !pairs.contains(event)))
      pairs[event] = &slot;
  }
  return pairs;
}

}  // namespace dart
