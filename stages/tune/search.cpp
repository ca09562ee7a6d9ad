#include "stages/tune/search.h"

#include <cmath>

#include "common/core/csv.h"
#include "common/core/log.h"
#include "common/core/text.h"

namespace dart {
namespace {

struct Cell {
  std::string phase;
  EnsembleSettings settings;
  Trial trial;
  double crpss;
};

class Search {
 public:
  Search(Trials& trials, const EnsembleSettings& settings) : trials_(trials), settings_(settings) {}

  void try_cell(const std::string& phase, const std::string& group, double sigma) {
    EnsembleSettings settings = settings_;
    settings.group = group;
    settings.sigma = parse_number(fmt::format("{:.3g}", sigma)).value();  // as a user would type it
    Trial trial = trials_.run(settings);
    const double crpss = trials_.crpss(trial);
    inform("phase {}: {} at sigma {:g} gives a CRPSS of {:.3f} and a spread-skill ratio of {:.2f}", phase,
           group, settings.sigma, crpss, trial.pixels.ratio());
    cells_.push_back({phase, settings, std::move(trial), std::fmax(crpss, -HUGE_VAL)});
  }

  /// One pass spreads far less than a rollout, so the sizes go well past the paper's 0.1.
  void try_sizes(const std::string& group) {
    for (const double sigma : {0.01, 0.03, 0.1, 0.3, 1.0}) try_cell("1", group, sigma);
    for (const double sigma = best().settings.sigma; const double factor : {0.6, 1.7})
      try_cell("1", group, sigma * factor);
  }

  void try_groups() {
    const double full_sigma = best().settings.sigma;
    const auto all = static_cast<double>(trials_.ensemble().count_tensors("all", settings_));
    const size_t first = cells_.size();
    const bool has_two_decoders = trials_.ensemble().count_tensors("extreme", settings_) > 0;
    for (const std::string group :
         {"encoder", "bottleneck", has_two_decoders ? "background" : "decoder", "extreme"}) {
      const auto count = static_cast<double>(trials_.ensemble().count_tensors(group, settings_));
      if (count > 0) try_cell("2", group, full_sigma * std::sqrt(all / count));
    }
    std::vector<Cell> leaders(cells_.begin() + first, cells_.end());
    std::ranges::stable_sort(leaders, std::greater(), &Cell::crpss);
    for (const Cell& leader : std::span(leaders).first(2)) {
      for (const double factor : {0.6, 1.5})
        try_cell("2b", leader.settings.group, leader.settings.sigma * factor);
    }
  }

  void try_coarse_scales() {
    for (const double sigma : {0.3, 1.0, 3.0}) try_cell("3", "coarse", sigma);
    for (const double sigma : {0.6, 2.0}) try_cell("3b", "coarse-wide", sigma);
  }

  /// The highest CRPSS, or of those that noise cannot tell from it, the one whose scene means are best
  /// spread.
  [[nodiscard]] SearchResult result() const {
    const auto misfit = [&](const Cell& cell) {
      return is_tied(cell) ? std::fmin(std::abs(std::log(cell.trial.scene_means.ratio())), 1e9) : HUGE_VAL;
    };
    const Cell& pick = *std::ranges::min_element(cells_, {}, misfit);
    CsvWriter table({"phase", "group", "tensors", "sigma", "crps", "crpss", "against_best_low",
                     "against_best_high", "ssr", "ssr_mean", "tied", "picked"});
    for (const Cell& cell : cells_) {
      std::vector<std::string> row{
          cell.phase, cell.settings.group,
          std::to_string(trials_.ensemble().count_tensors(cell.settings.group, settings_))};
      const auto [low, high] = trials_.difference(cell.trial, best().trial);
      for (const double value : {cell.settings.sigma, trials_.crps(cell.trial), cell.crpss, low, high,
                                 cell.trial.pixels.ratio(), cell.trial.scene_means.ratio()})
        row.push_back(std::isfinite(value) ? csv_number(value) : "");
      row.insert(row.end(), {is_tied(cell) ? "1" : "0", &cell == &pick ? "1" : "0"});
      table.add(row);
    }
    return {pick.settings, table.text()};
  }

 private:
  [[nodiscard]] const Cell& best() const { return *std::ranges::max_element(cells_, {}, &Cell::crpss); }

  /// Few episodes give wide intervals, so the paper's band of 0.02 bounds a tie too.
  [[nodiscard]] bool is_tied(const Cell& cell) const {
    constexpr double kWidestTie = 0.02;
    return &cell == &best() || (best().crpss - cell.crpss <= kWidestTie &&
                                !(trials_.difference(cell.trial, best().trial).high < 0));
  }

  Trials& trials_;
  const EnsembleSettings& settings_;
  std::vector<Cell> cells_;
};

}  // namespace

SearchResult search_perturbation(Trials& trials, const EnsembleSettings& settings) {
  Search search(trials, settings);
  search.try_sizes(settings.group.empty() ? "all" : settings.group);
  if (settings.group.empty()) {
    search.try_groups();
    search.try_coarse_scales();
  }
  return search.result();
}

}  // namespace dart
