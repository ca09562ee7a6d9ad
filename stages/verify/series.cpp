#include "stages/verify/series.h"

namespace dart {
namespace {

// The paper's protocol.
constexpr size_t kCropSide = 256;
constexpr double kLeastEventShare = 0.01;

constexpr size_t kPathScenes = 4;
constexpr std::array kCoverPercents{0, 1, 5, 10, 20, 40};

/// Of each map in the last two axes.
Array central_crop(const Array& maps) {
  const size_t height = maps.shape[maps.shape.size() - 2];
  const size_t width = maps.shape.back();
  const size_t rows = std::min(height, kCropSide);
  const size_t columns = std::min(width, kCropSide);
  Array crop;
  crop.shape = maps.shape;
  crop.shape[crop.shape.size() - 2] = rows;
  crop.shape.back() = columns;
  crop.values.reserve(element_count(crop.shape));
  for (size_t first = 0; first < maps.values.size(); first += height * width) {
    for (size_t row = 0; row < rows; ++row) {
      const auto line =
          maps.values.begin() + first + ((height - rows) / 2 + row) * width + (width - columns) / 2;
      crop.values.insert(crop.values.end(), line, line + columns);
    }
  }
  return crop;
}

std::vector<Family> among(std::vector<Family> families, const std::set<std::string>& names) {
  std::erase_if(families, [&](const Family& family) { return !names.contains(family.name); });
  return families;
}

}  // namespace

SceneList::SceneList(std::vector<Time> times, size_t count, const VerifySettings& settings)
    : times(std::move(times)) {
  for (size_t scene = 0; scene < count; ++scene)
    names.push_back(this->times.empty() ? std::to_string(scene) : iso(this->times[scene]));
  blocks = this->times.empty() ? consecutive_blocks(count)
                               : weather_episodes(this->times, std::chrono::hours{settings.episode_gap_hours},
                                                  std::chrono::hours{settings.episode_hours});
}

Series::Series(std::string reference, std::string variant, const Scope& scope,
               const std::vector<Family>& families, const MetricChoice& choice, const SceneList& scenes)
    : reference(std::move(reference)),
      variant(std::move(variant)),
      all(Scorer(families, choice), scenes.block_count()),
      paper(Scorer(among(families, {"events", "errors", "roc"}), choice), scenes.block_count(), true),
      scope_(scope),
      list_(scenes) {
  if (choice.wants("strata")) stratum_scorer_.emplace(among(families, {"events", "errors"}), choice);
  if (choice.wants("maps") && this->reference.empty()) maps = std::make_unique<ScoreMaps>(scope);
}

SceneSums Series::measure(const Comparison& scene) const {
  SceneSums sums{all.scorer().sums_of(scene),
                 {},
                 all.scorer().probe(scene),
                 static_cast<int64_t>(scene.observed_pixels)};

  if (maps) maps->add(scene);
  Array observed = central_crop(scene.observed);
  if (event_share(observed.values, scope_.headline, Target{}) >= kLeastEventShare)
    sums.paper =
        paper.scorer().sums_of({scene.scene, central_crop(scene.members), std::move(observed), scene.rules});
  return sums;
}

void Series::add(SceneSums sums) {
  const size_t block = list_.blocks[scenes.size()];
  all.add(block, sums.all);
  observed_ += sums.observed;
  compared_ += table_in(sums.all, 0).total();
  if (!sums.paper.empty()) paper.add(block, sums.paper);
  if (stratum_scorer_) add_to_strata(Totals(sums.all).first(stratum_scorer_->size()));
  if (!sums.probe.values.empty()) extend_path(std::move(sums.probe));

  Scores scores;
  all.scorer().evaluate(sums.all, scores);
  const auto rmse = std::ranges::find(scores, "rmse", &Score::metric);
  scenes.push_back({{}, rmse == scores.end() ? kUndefined : rmse->value, !sums.paper.empty()});
  for (size_t level = 0; level < scope_.levels(); ++level)
    scenes.back().tables.push_back(table_in(sums.all, level));
}

void Series::add_to_strata(Totals sums) {
  const Contingency table = table_in(sums, scope_.headline_level());
  if (table.total() == 0) return;
  const double percent =
      100 * static_cast<double>(table.hits + table.misses) / static_cast<double>(table.total());
  std::vector<std::pair<std::string, int>> groups{
      {"cover", *std::prev(std::ranges::upper_bound(kCoverPercents, percent))}};
  if (!list_.times.empty()) {
    const Civil when = civil(list_.times[scenes.size()]);
    groups.insert(groups.end(), {{"month", when.month}, {"hour", when.hour}});
  }
  for (const auto& group : groups)
    strata.try_emplace(group, *stratum_scorer_, list_.block_count())
        .first->second.add(list_.blocks[scenes.size()], sums);
}

void Series::extend_path(Array probe) {
  const size_t scene = scenes.size();
  const auto& times = list_.times;
  // A path's steps are equal, and lie in one block.
  const bool uneven = path_.size() > 1 && !times.empty() &&
                      times[scene] - times[scene - 1] != times[scene - 1] - times[scene - 2];
  if (!path_.empty() && list_.blocks[scene] != list_.blocks[scene - 1]) path_.clear();
  if (uneven && !path_.empty()) path_.erase(path_.begin(), path_.end() - 1);
  path_.push_back(std::move(probe));
  if (path_.size() == kPathScenes) all.add_path(list_.blocks[scene], std::exchange(path_, {}));
}

}  // namespace dart
