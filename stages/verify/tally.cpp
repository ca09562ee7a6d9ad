#include "stages/verify/tally.h"

#include <Eigen/Core>

namespace dart {
namespace {

void drop_curves(Scores& scores) {
  std::erase_if(scores, [](const Score& score) { return !std::isnan(score.x); });
}

std::vector<Estimate> estimate(const std::vector<double>& by_block, const Bootstrap& bootstrap,
                               const std::function<void(Totals, Scores&)>& evaluate) {
  constexpr size_t kDrawsAtOnce = 48;
  const Eigen::Map<const Eigen::MatrixXd> sums(by_block.data(), by_block.size() / bootstrap.blocks(),
                                               bootstrap.blocks());
  const Eigen::VectorXd total = sums.rowwise().sum();
  Scores scores;
  evaluate(Totals(total.data(), total.size()), scores);
  std::vector<Estimate> estimates;
  for (const Score& score : scores) estimates.push_back({score, {}, std::vector<double>(bootstrap.draws())});

  // Most bins of a histogram are empty, and stay so in every draw.
  const Eigen::VectorXd sizes = sums.cwiseAbs().rowwise().sum();
  std::vector<Eigen::Index> rows;
  for (Eigen::Index row = 0; row < sizes.size(); ++row) {
    if (sizes[row] != 0) rows.push_back(row);
  }
  const Eigen::MatrixXd filled = sums(rows, Eigen::placeholders::all);
  Eigen::VectorXd drawn = Eigen::VectorXd::Zero(total.size());

  const std::vector<double> counts = bootstrap.counts();
  for (size_t first = 0; first < bootstrap.draws(); first += kDrawsAtOnce) {
    const size_t draws = std::min(kDrawsAtOnce, bootstrap.draws() - first);
    const Eigen::MatrixXd totals =
        filled *
        Eigen::Map<const Eigen::MatrixXd>(&counts[first * bootstrap.blocks()], bootstrap.blocks(), draws);
    for (size_t draw = 0; draw < draws; ++draw) {
      drawn(rows) = totals.col(draw);
      evaluate(Totals(drawn.data(), drawn.size()), scores);
      for (size_t index = 0; index < scores.size(); ++index)
        estimates[index].draws[first + draw] = scores[index].value;
    }
  }
  for (Estimate& one : estimates) {
    const auto [low, high] =
        bootstrap.interval(one.value, std::isnan(one.x) ? one.draws : std::move(one.draws));
    one.interval = {std::clamp(low, one.range.low, one.range.high),
                    std::clamp(high, one.range.low, one.range.high)};
    if (!std::isnan(one.x)) one.draws = std::vector<double>();
  }
  return estimates;
}

}  // namespace

Tally::Tally(Scorer scorer, size_t blocks, bool undefined_is_zero)
    : scorer_(std::move(scorer)), undefined_is_zero_(undefined_is_zero), sums_(blocks * scorer_.size()) {
  scorer_.evaluate(std::vector<double>(scorer_.size()), kinds_);
  drop_curves(kinds_);
  scene_scores_.resize(blocks * kinds_.size() * 2);
}

void Tally::add(size_t block, Totals scene) {
  ++scenes_;
  const auto sums = sums_.begin() + block * scorer_.size();
  std::transform(scene.begin(), scene.end(), sums, sums, std::plus());
  Scores scores;
  scorer_.evaluate(scene, scores);
  drop_curves(scores);
  for (size_t at = block * kinds_.size() * 2; const Score& score : scores) {
    const bool is_zero =
        undefined_is_zero_ && std::ranges::count(kEventMetrics, score.metric, &EventMetric::name) > 0;
    scene_scores_[at++] += std::isnan(score.value) ? 0 : score.value;
    scene_scores_[at++] += !std::isnan(score.value) || is_zero ? 1 : 0;
  }
}

void Tally::add_path(size_t block, std::span<const Array> probes) {
  scorer_.add_path(probes, std::span(sums_).subspan(block * scorer_.size(), scorer_.size()));
}

std::vector<Estimate> Tally::pooled(const Bootstrap& bootstrap) const {
  return estimate(sums_, bootstrap, [&](Totals sums, Scores& scores) { scorer_.evaluate(sums, scores); });
}

std::vector<Estimate> Tally::scene_means(const Bootstrap& bootstrap) const {
  return estimate(scene_scores_, bootstrap, [&](Totals sums, Scores& scores) {
    scores = kinds_;
    for (size_t index = 0; index < scores.size(); ++index)
      scores[index].value = ratio_of(sums[2 * index], sums[2 * index + 1]);
  });
}

}  // namespace dart
