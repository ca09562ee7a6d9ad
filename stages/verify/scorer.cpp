#include "stages/verify/scorer.h"

#include <ranges>

#include "common/core/text.h"

namespace dart {
namespace {

std::set<std::string> metrics_of(const Family& family) {
  Scores scores;
  family.evaluate(std::vector<double>(family.size), scores);
  std::set<std::string> names;
  for (const Score& score : scores) names.emplace(score.metric);
  return names;
}

}  // namespace

std::vector<Family> all_families(const Scope& scope) {
  std::vector<Family> families;
  for (const auto make : {event_family, error_family, ssim_family, fss_family, roc_family, spectrum_family,
                          object_family, distribution_family})
    families.push_back(make(scope));
  for (const auto make : {crps_family, tail_family, spread_family, rank_family, brier_family, energy_family,
                          variogram_family, signature_family}) {
    if (scope.members > 1) families.push_back(make(scope));
  }
  return families;
}

MetricChoice::MetricChoice(const std::string& list, const VerifySettings& settings) {
  if (list.empty()) return;
  std::map<std::string, std::set<std::string>> meanings{{"maps", {"maps"}}, {"strata", {"strata"}}};
  for (const Family& family :
       all_families({.settings = settings, .thresholds = {0}, .shape = {8, 8}, .members = 2})) {
    for (const std::string& metric : metrics_of(family)) meanings[metric] = {metric};
    meanings.emplace(family.name, metrics_of(family));
  }
  for (const std::string_view typed : split(list, ",")) {
    const auto found = meanings.find(lower(trim(typed)));
    if (found == meanings.end())
      throw InputError("--metrics: '{}' is not one of {}", excerpt(typed),
                       fmt::join(std::views::keys(meanings), ", "));
    names_.insert(found->second.begin(), found->second.end());
  }
}

bool MetricChoice::wants(const Family& family) const {
  return std::ranges::any_of(metrics_of(family), [&](const std::string& metric) { return wants(metric); });
}

Scorer::Scorer(const std::vector<Family>& families, const MetricChoice& choice) {
  for (const Family& family : families) {
    if (families_.empty() || choice.wants(family)) size_ += families_.emplace_back(family).size;
  }
}

std::vector<double> Scorer::sums_of(const Comparison& scene) const {
  std::vector<double> sums(size_);
  for (size_t first = 0; const Family& family : families_) {
    family.add(scene, std::span(sums).subspan(first, family.size));
    first += family.size;
  }
  return sums;
}

void Scorer::evaluate(Totals sums, Scores& scores) const {
  scores.clear();
  for (const Family& family : families_) {
    family.evaluate(sums.first(family.size), scores);
    sums = sums.subspan(family.size);
  }
}

Array Scorer::probe(const Comparison& scene) const {
  const auto family = std::ranges::find_if(families_, [](const Family& one) { return one.probe != nullptr; });
  return family == families_.end() ? Array() : family->probe(scene);
}

void Scorer::add_path(std::span<const Array> probes, Sums sums) const {
  for (const Family& family : families_) {
    if (family.add_path) family.add_path(probes, sums.first(family.size));
    sums = sums.subspan(family.size);
  }
}

}  // namespace dart
