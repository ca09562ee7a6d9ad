#include "stages/verify/verification.h"

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/dataset/thresholds.h"

namespace dart {

Array as_members(Array forecast) {
  if (forecast.shape.size() == 2) forecast.shape.insert(forecast.shape.begin(), 1);
  return forecast;
}

Json scoring_settings(Stage& stage, const Thresholds& thresholds, const MetricChoice& choice) {
  return with_target({{"verify", verify_values(stage, thresholds)}, {"metrics", choice.names()}},
                     thresholds.target);
}

Verification::Verification(const VerifySettings& settings, const Thresholds& thresholds, MetricChoice choice,
                           SceneList scenes, size_t members,
                           const std::function<Array(size_t)>& read_observed, int threads)
    : scope{.settings = settings,
            .target = thresholds.target,
            .headline = thresholds.target.oriented(thresholds.headline),
            .shape = read_observed(0).shape,
            .members = members},
      choice(std::move(choice)),
      scenes(std::move(scenes)),
      threads(threads) {
  const Target& target = scope.target;
  for (const double threshold : thresholds.values) scope.thresholds.push_back(target.oriented(threshold));
  const auto wanted = [&](const char* metric) { return this->choice.wants(metric); };
  if (target.is_tbb() && std::ranges::none_of(std::array{"ssim", "variogram", "signature"}, wanted)) return;
  scope.observed = parallel_sum(
      this->scenes.names.size(), threads, Survey(),
      [&](Survey& part, size_t scene) { part.add(target.oriented(read_observed(scene)).values); });
  if (!target.is_tbb()) scope.scales = Scales(scope.observed, scope.headline);
}

void Verification::add_forecast(const std::string& variant) {
  series.emplace_back("", variant, scope, all_families(scope), choice, scenes);
}

void Verification::add_reference(const std::string& name, const std::string& variant,
                                 const std::vector<Family (*)(const Scope&)>& families) {
  Scope single = scope;
  single.members = 1;
  std::vector<Family> made{event_family(single)};
  for (const auto make : families) made.push_back(make(single));
  series.emplace_back(name, variant, scope, made, choice, scenes);
}

std::vector<EventRule> Verification::plain_rules() const {
  std::vector<EventRule> rules;
  rules.reserve(scope.levels());
  for (const double threshold : scope.thresholds)
    rules.push_back(EventRule::by_share(scope.target.oriented(threshold), scope.members));
  return rules;
}

void Verification::run(const std::function<void(size_t scene, const Submit&)>& compare) {
  add_reference(scope.target.is_tbb() ? "every_pixel_cold" : "every_pixel_event", "raw", {fss_family});
  const size_t count = scenes.names.size();
  Progress progress("scenes", count);
  // Sums are added in order of scene, so that they do not depend on the threads.
  const size_t wave = 16 * static_cast<size_t>(threads);
  for (size_t first = 0; first < count; first += wave) {
    std::vector<std::vector<SceneSums>> sums(std::min(wave, count - first),
                                             std::vector<SceneSums>(series.size()));
    parallel_for(sums.size(), threads, [&](size_t index) {
      size_t next = 0;
      compare(first + index, [&](const Comparison& scene) {
        if (next == 0)
          sums[index].back() = series.back().measure(
              {scene.scene, as_members(Array(scope.shape, kSureEvent)), scene.observed});
        sums[index][next] = series[next].measure(scene);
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
