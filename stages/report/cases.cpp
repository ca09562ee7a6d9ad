#include "stages/report/cases.h"

#include <cmath>
#include <ranges>

#include "common/arrays/npy.h"
#include "common/arrays/range.h"
#include "common/core/parallel.h"
#include "common/scores/calibration.h"
#include "common/scores/contingency.h"
#include "common/scores/ensemble.h"

namespace dart {
namespace {

struct SceneScore {
  Time time;
  double cover;
  double csi;
  double misses;
};

std::vector<SceneScore> scene_scores(const Results& results) {
  std::vector<SceneScore> scenes;
  for (const CsvRow& row : results.best().first().table("scenes.csv")) {
    if (row.at("variant") != "calibrated" ||
        number_in(row, results.target.column("threshold")) != results.headline)
      continue;
    const double events = number_in(row, "hits") + number_in(row, "misses");
    const double pixels = events + number_in(row, "false_alarms") + number_in(row, "correct_negatives");
    scenes.push_back({parse_time(row.at("timestamp")), events / std::max(pixels, 1.0), number_in(row, "csi"),
                      number_in(row, "misses")});
  }
  return scenes;
}

bool has_parts(const Results& results, const Contender& contender) {
  return contender.members == 1 &&
         fs::exists(results.layout.extreme_part(contender.first().name(), results.split.test.front()));
}

struct Panel {
  std::string name;
  std::string svg;
};

/// From nothing, towards the event.
Palette extreme_palette(const Results& results, const Array& extreme) {
  const Target& target = results.target;
  if (target.is_tbb()) return Palette::sequential("K", 0, -30);
  if (target.is_rain()) return field_palette(results);
  const Range range = range_of(extreme.values);
  const double reach = std::max(-range.least, range.most);
  return Palette::sequential(target.units, 0, target.oriented(reach > 0 ? -reach : -1));
}

std::vector<Panel> draw_case(const Results& results, const Contender& contender, Time time,
                             const MapFrame& frame) {
  const Target& target = results.target;
  const double threshold = results.headline;
  const Palette palette = field_palette(results);
  const Array observed = read_npy(results.layout.samples().target(time), results.grid.shape());
  const SceneForecast forecast(results, contender, time);
  Contingency table;
  const Array oriented = target.oriented(observed);
  table.add(forecast.events, oriented.values, target.oriented(threshold));
  std::vector<float> outcomes(observed.values.size());
  std::ranges::transform(forecast.events, oriented.values, outcomes.begin(),
                         [limit = static_cast<float>(target.oriented(threshold))](float said, float seen) {
                           return std::isunordered(said, seen)
                                      ? kMissing
                                      : (said <= limit ? 1.0F : 0.0F) + (seen <= limit ? 2.0F : 0.0F);
                         });
  std::vector<Panel> panels{
      {"observed",
       frame.svg(fmt::format("Observed: {:.1f}% {}", 100 * event_share(observed.values, threshold, target),
                             short_event(target, threshold)),
                 observed.values, palette)},
      {"forecast", frame.svg(contender.members > 1 ? "First member, calibrated" : "Forecast, calibrated",
                             forecast.calibrated.plane(0), palette)},
      {"outcome", frame.svg("Hits and misses: CSI " + printed(kEventMetrics.front().of(table)), outcomes,
                            Palette::outcomes())}};
  if (contender.members > 1)
    panels.push_back({"probability", frame.svg("Probability of " + short_event(target, threshold),
                                               forecast.percents, Palette::sequential("%", 0, 100))});
  if (!has_parts(results, contender)) return panels;
  const Array extreme = read_npy(results.layout.extreme_part(contender.first().name(), time), observed.shape);
  std::vector<float> background(extreme.values.size());
  std::ranges::transform(forecast.raw.values, extreme.values, background.begin(), std::minus());
  panels.push_back({"background", frame.svg("DART's background, raw", background, palette)});
  panels.push_back({"extreme", frame.svg("DART's extreme residual, raw", extreme.values,
                                         extreme_palette(results, extreme))});
  return panels;
}

}  // namespace

Palette field_palette(const Results& results) {
  return Palette::of(results.target, results.headline,
                     results.layout.quantile_map(results.best().first().name()));
}

SceneForecast::SceneForecast(const Results& results, const Contender& contender, Time time) {
  const std::string& name = contender.first().name();
  const Calibration calibration = Calibration::read(
      results.layout.quantile_map(name), results.layout.ensemble_calibration(name), results.target);
  raw = read_members(results.layout.prediction(name, "test", time), contender.members, results.grid.shape());
  calibrated = calibration.apply(raw);
  const EventRule rule = calibration.rule(results.headline, contender.members);
  const std::vector<int> counts = event_counts(calibrated, rule.threshold, results.target);
  events = event_field(counts, rule);
  for (const int count : counts) percents.push_back(100 * rule.probabilities[count]);
  for (auto [value, event, percent] : std::views::zip(calibrated.plane(0), events, percents)) {
    if (std::isnan(value)) event = percent = kMissing;
  }
}

std::vector<fs::path> SceneForecast::inputs(const Results& results, const Contender& contender, Time time) {
  const std::string& name = contender.first().name();
  std::vector<fs::path> files{results.layout.prediction(name, "test", time),
                              results.layout.quantile_map(name)};
  if (contender.members > 1) files.push_back(results.layout.ensemble_calibration(name));
  return files;
}

CaseStudies::CaseStudies(const Results& results, const std::vector<Time>& named)
    : results_(results), shown_{&results.best()} {
  const auto dart =
      std::ranges::find_if(results.contenders, [&](const Contender& one) { return has_parts(results, one); });
  if (dart != results.contenders.begin() && dart != results.contenders.end()) shown_.push_back(&*dart);

  const auto add = [&](Time time, const std::string& title) {
    const auto same = std::ranges::find(cases_, time, &Case::time);
    const std::string before = same == cases_.end() ? "" : same->title + ", and ";
    if (same != cases_.end()) cases_.erase(same);
    cases_.push_back({time, before + title});
  };
  for (const Time time : named) {
    if (std::ranges::binary_search(results.split.test, time)) {
      add(time, "a named case");
    } else {
      not_tested_.push_back(time);
    }
  }
  std::vector<SceneScore> scenes = scene_scores(results);
  const auto small_event_score = [](const SceneScore& scene) {
    return scene.cover >= 0.01 && scene.cover <= 0.1 ? scene.csi : -1;
  };
  if (const SceneScore best = std::ranges::max(scenes, {}, small_event_score); small_event_score(best) >= 0)
    add(best.time, "the best small event");
  if (const SceneScore worst = std::ranges::max(scenes, {}, &SceneScore::misses); worst.misses > 0)
    add(worst.time, "the worst miss");
  // Most days are dry, and a blank map shows nothing.
  if (std::ranges::max(scenes, {}, &SceneScore::cover).cover > 0)
    std::erase_if(scenes, [](const SceneScore& scene) { return scene.cover == 0; });
  std::ranges::stable_sort(scenes, {}, &SceneScore::cover);
  add(scenes[scenes.size() / 2].time, "a typical scene");
}

std::vector<fs::path> CaseStudies::inputs() const {
  std::vector<fs::path> files;
  for (const auto& [time, title] : cases_) {
    files.push_back(results_.layout.samples().target(time));
    for (const Contender* contender : shown_) {
      std::ranges::move(SceneForecast::inputs(results_, *contender, time), std::back_inserter(files));
      if (has_parts(results_, *contender))
        files.push_back(results_.layout.extreme_part(contender->first().name(), time));
    }
  }
  return files;
}

void CaseStudies::add_to(Document& document, const MapFrame& frame, int threads) const {
  std::string text =
      "The best small event (1 to 10% of the pixels) and the worst miss (most pixels missed) are picked by "
      "the best "
      "model's result, so they show its range and not its usual skill. "
      "The typical scene has the median cover of those that have an event.";
  for (const Time time : not_tested_)
    text += fmt::format(" {} is not in the test split, and is not shown.", readable(time));
  document.section("Case studies", text);
  std::vector<std::vector<Panel>> rows(cases_.size() * shown_.size());
  parallel_for(rows.size(), threads, [&](size_t row) {
    rows[row] = draw_case(results_, *shown_[row % shown_.size()], cases_[row / shown_.size()].time, frame);
  });
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto& [time, title] = cases_[row / shown_.size()];
    const std::string& name = shown_[row % shown_.size()]->first().name();
    document.part(fmt::format("{} UTC: {}", readable(time), title), name);
    for (Panel& panel : rows[row])
      document.add_map(fmt::format("case-{}-{}-{}", stamp(time), name, panel.name), std::move(panel.svg));
  }
}

}  // namespace dart
