#include "stages/verify/verification.h"

#include "common/arrays/range.h"
#include "common/core/log.h"
#include "common/core/parallel.h"

namespace dart {

Array as_members(Array forecast) {
  if (forecast.shape.size() == 2) forecast.shape.insert(forecast.shape.begin(), 1);
  return forecast;
}

Verification::Verification(const VerifySettings& settings, MetricChoice choice, SceneList scenes,
                           size_t members, const std::function<Array(size_t)>& read_observed, int threads)
    : scope{settings, read_observed(0).shape, members},
      choice(std::move(choice)),
      scenes(std::move(scenes)),
      threads(threads) {
  if (!this->choice.wants("ssim")) return;
  const Range extremes =
      parallel_sum(this->scenes.names.size(), threads, Range(),
                   [&](Range& part, size_t scene) { part.merge(range_of(read_observed(scene).values)); });
  scope.observed_range_k = extremes.most - extremes.least;
}

void Verification::add_forecast(const std::string& variant) {
  series.emplace_back("", variant, scope, all_families(scope), choice, scenes);
}

void Verification::add_reference(const std::string& name, const std::string& variant,
                                 const std::vector<Family (*)(const Scope&)>& families) {
  const Scope single{scope.settings, scope.shape};
  std::vector<Family> made{event_family(single)};
  for (const auto make : families) made.push_back(make(single));
  series.emplace_back(name, variant, scope, made, choice, scenes);
}

std::vector<EventRule> Verification::plain_rules() const {
  std::vector<EventRule> rules;
  rules.reserve(scope.levels());
  for (const double threshold_k : scope.settings.thresholds)
    rules.push_back(EventRule::by_share(threshold_k, scope.members));
  return rules;
}

void Verification::run(const std::function<void(size_t scene, const Submit&)>& compare) {
  add_reference("every_pixel_cold", "raw", {fss_family});
  const size_t count = scenes.names.size();
  Progress progress("scenes", count);
  // Sums are added in order of scene, so that they do not depend on the threads.
  const size_t wave = 16 * static_cast<size_t>(threads);
  for (size_t first = 0; first < count; first += wave) {
    std::vector<std::vector<SceneSums>> sums(std::min(wave, count - first),
                                             std::vector<SceneSums>(series.size()));
    parallel_for(sums.size(), threads, [&](size_t index) {
      size_t next = 0;
      compare(first + index, [&](const Comparison& scene, const std::vector<EventRule>& rules) {
        if (next == 0)
          sums[index].back() =
              series.back().measure({scene.scene, as_members(Array(scope.shape, 0)), scene.observed}, {});
        sums[index][next] = series[next].measure(scene, rules);
        ++next;
      });
      progress.advance();
    });
    parallel_for(series.size(), threads, [&](size_t index) {
      for (std::vector<SceneSums>& scene : sums) series[index].add(std::move(scene[index]));
    });
  }
}

}  // namespace dart
