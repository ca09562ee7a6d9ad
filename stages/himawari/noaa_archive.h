#pragma once

#include <string>
#include <variant>
#include <vector>

#include "common/stage/job.h"
#include "stages/himawari/bucket.h"
#include "stages/himawari/hsd_sampler.h"

namespace dart {

/// A scene, or why there is none.
using SceneOrReason = std::variant<Scene, std::string>;

constexpr std::string_view kFaultyImager = "no image: Himawari-9 was faulty at this time";

inline bool is_usable(const SceneOrReason& result, const HimawariSettings& settings) {
  return std::holds_alternative<Scene>(result) &&
         std::get<Scene>(result).missing_share() <= settings.max_missing;
}

/// Fetches from NOAA's buckets only the files that the region needs, and notes them in `out`. The satellite
/// and the layout are whichever the buckets hold. Throws TryLater if the service is failing.
SceneOrReason fetch_scene(Time time, const Study& study, HsdSampler& sampler, Outputs& out);

/// The address that answers, fit for a record.
std::string endpoint_of(const Study& study);

/// The requests and bytes that fetching these times would take, estimated without asking.
std::string describe_fetch(const std::vector<Time>& times, HsdSampler& sampler);

}  // namespace dart
