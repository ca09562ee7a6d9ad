#include "common/arrays/patches.h"
#include "stages/verify/family.h"

// An object is a patch of events that touch by a side or a corner.
namespace dart {
namespace {

struct Object {
  double area = 0;
  double row = 0;  ///< of its centre
  double column = 0;
};

/// In order of row.
std::vector<Object> find_objects(std::span<const float> map, const Comparison& scene, float limit,
                                 double least_area) {
  std::vector<char> events(map.size());
  const float* const values = map.data();
  const float* const observed = scene.observed.values.data();
  char* const flags = events.data();
#pragma omp simd
  for (size_t pixel = 0; pixel < map.size(); ++pixel)
    flags[pixel] =
        static_cast<char>((values[pixel] <= limit ? 1 : 0) & (std::isnan(observed[pixel]) ? 0 : 1));
  const std::vector<Run> runs = find_patches(events, scene.columns());
  std::vector<Object> objects(runs.size());
  for (const Run& run : runs) {
    Object& object = objects[run.patch];
    const auto length = static_cast<double>(run.end - run.begin);
    object.area += length;
    object.row += length * static_cast<double>(run.row);
    object.column += length * static_cast<double>(run.begin + run.end - 1) / 2;
  }
  std::erase_if(objects, [&](const Object& object) { return object.area < least_area; });
  for (Object& object : objects)
    object = {object.area, object.row / object.area, object.column / object.area};
  std::ranges::sort(objects, {}, &Object::row);
  return objects;
}

double distance_to_nearest(const Object& from, const std::vector<Object>& objects) {
  double nearest = HUGE_VAL;
  const auto search = [&](auto object, const auto& end) {
    for (; object != end && std::abs(object->row - from.row) < nearest; ++object)
      nearest = std::min(nearest, std::hypot(object->row - from.row, object->column - from.column));
  };
  const auto level = std::ranges::lower_bound(objects, from.row, {}, &Object::row);
  search(level, objects.end());
  search(std::reverse_iterator(level), objects.rend());
  return nearest;
}

enum Sum : char {
  kScenes,
  kForecastCount,
  kForecastArea,
  kObservedCount,
  kObservedArea,
  kDistances,
  kPairs,
  kSums
};

}  // namespace

Family object_family(const Scope& scope) {
  const std::vector<double> thresholds = scope.thresholds;
  const double least_area = scope.settings.object_pixels;
  return {"objects", kSums * scope.levels(),
          [=](const Comparison& scene, Sums sums) {
            if (std::ranges::all_of(scene.observed.values, [](float value) { return std::isnan(value); }))
              return;
            for (const double threshold : thresholds) {
              const auto limit = static_cast<float>(threshold);
              const auto observed = find_objects(scene.observed.values, scene, limit, least_area);
              for (size_t member = 0; member < scene.patterned(); ++member) {
                const auto forecast = find_objects(scene.members.plane(member), scene, limit, least_area);
                ++sums[kScenes];
                sums[kForecastCount] += static_cast<double>(forecast.size());
                sums[kObservedCount] += static_cast<double>(observed.size());
                for (const Object& object : forecast) sums[kForecastArea] += object.area;
                for (const Object& object : observed) {
                  sums[kObservedArea] += object.area;
                  if (forecast.empty()) continue;
                  sums[kDistances] += distance_to_nearest(object, forecast);
                  ++sums[kPairs];
                }
              }
              sums = sums.subspan(kSums);
            }
          },
          [=](Totals sums, Scores& scores) {
            for (const double threshold : thresholds) {
              const auto add = [&](std::string_view metric, Sum total, Sum count) {
                scores.push_back({metric, ratio_of(sums[total], sums[count]), kPositive, threshold});
              };
              add("object_count", kForecastCount, kScenes);
              add("object_count_observed", kObservedCount, kScenes);
              add("object_area", kForecastArea, kForecastCount);
              add("object_area_observed", kObservedArea, kObservedCount);
              add("object_displacement", kDistances, kPairs);
              sums = sums.subspan(kSums);
            }
          }};
}

}  // namespace dart
