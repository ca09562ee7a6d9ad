#include <cmath>

#include "stages/report/sections.h"

namespace dart {
namespace {

std::string against_runner_up(const Results& results) {
  const Query csi = results.at_headline("csi");
  const Contender& second = results.contenders[1];
  const Value lead = results.difference(results.best(), second, csi);
  std::string text = fmt::format("It leads {} by {}", second.label, printed(lead.value));
  if (std::isnan(lead.interval.low)) return text + ". Whether that is more than noise cannot be told.";
  text += fmt::format(" ({}), which is {}.", printed(lead.interval),
                      is_gain(lead) ? "more than noise" : "within noise");
  const auto level = std::ranges::count_if(
      std::span(results.contenders).subspan(1),
      [&](const Contender& other) { return !is_gain(results.difference(results.best(), other, csi)); });
  if (results.contenders.size() > 2)
    text += fmt::format(" It cannot be told apart from {} of the other {}.", level,
                        results.contenders.size() - 1);
  if (is_gain(lead) && (results.best().rests_on_one_seed() || second.rests_on_one_seed()))
    text += " That allows for the weather but not for luck in training, which needs several seeds.";
  return text;
}

/// The best of many looks better than it is, so the bound allows for the luckiest of all in each draw.
double least_margin(const Results& results, const Query& reference) {
  const Query csi = results.at_headline("csi");
  const std::vector<double> baseline = results.best().draws(reference);
  std::vector<double> luckiest(baseline.size(), kUndefined);
  for (const Contender& contender : results.contenders) {
    const double margin = contender.score(csi).value - contender.score(reference).value;
    const std::vector<double> draws = contender.draws(csi);
    for (size_t draw = 0; draw < std::min(draws.size(), luckiest.size()); ++draw)
      luckiest[draw] = std::fmax(luckiest[draw], margin - (draws[draw] - baseline[draw]));
  }
  const Value own = results.difference(results.best(), csi, results.best(), reference);
  return std::min(own.interval.low, own.value - results.bootstrap.interval(0, luckiest).high);
}

std::string against_no_skill(const Results& results) {
  const Query everywhere = results.at_headline("csi", "raw", results.every_pixel());
  const Query climatology = results.at_headline("csi", "calibrated", "climatology");
  const Contender& best = results.best();
  const double margin = best.score(results.at_headline("csi")).value -
                        std::fmax(best.score(everywhere).value, best.score(climatology).value);
  const std::string text = fmt::format("With no skill, calling {} scores {} and calibrated climatology {}. ",
                                       results.every_pixel_label(), printed(best.score(everywhere).value),
                                       printed(best.score(climatology).value));
  if (margin <= 0) return text + "It does not beat that: the model shows no skill.";
  const double over_everywhere = least_margin(results, everywhere);
  const double over_climatology = least_margin(results, climatology);
  if (std::isunordered(over_everywhere, over_climatology))
    return text + fmt::format("It is {} above that, but whether this is skill or chance cannot be told.",
                              printed(margin));
  const double least = std::min(over_everywhere, over_climatology);
  if (least <= 0)
    return text +
           fmt::format("It is {} above that, which is within noise: skill is not shown.", printed(margin));
  return text + fmt::format("It is {} above that, and at least {} allowing for noise{}: more than no skill.",
                            printed(margin), printed(least),
                            results.contenders.size() > 1 ? " and for picking the best" : "");
}

std::string on_intervals(const Results& results) {
  const size_t episodes = results.bootstrap.blocks();
  if (episodes < Bootstrap::kFewestBlocks)
    return fmt::format(
        "The test split has {} weather episode{}, and an interval needs {}. Test on a longer period.",
        episodes, episodes == 1 ? "" : "s", Bootstrap::kFewestBlocks);
  if (results.bootstrap.draws() == 0) return "There are no intervals, since verify.draws is 0.";
  return fmt::format(
      "Ranges are 95% intervals, from resampling the {} weather episodes of the test split. Differences are "
      "paired.",
      episodes);
}

}  // namespace

std::vector<std::string> verdict(const Results& results) {
  const Contender& best = results.best();
  const double everywhere = best.score(results.at_headline("csi", "raw", results.every_pixel())).value;
  if (std::isnan(everywhere)) return {"CSI was not among the metrics that were computed."};
  if (everywhere == 0)
    return {fmt::format("No test pixel is {}, so skill there cannot be judged.", results.event())};

  const Value csi = best.score(results.at_headline("csi"));
  const size_t count = results.contenders.size();
  std::vector<std::string> sentences{
      fmt::format("{} a calibrated CSI of {}{} for {} {}{}.",
                  count > 1 ? fmt::format("The best of {} models is {}, with", count, best.label)
                            : best.label + " scores",
                  printed(csi.value), std::isnan(csi.interval.low) ? "" : " (" + printed(csi.interval) + ")",
                  results.target.is_tbb() ? "cloud" : results.target.long_name(), results.event(),
                  best.seeds.size() > 1 ? fmt::format(", as the mean of {} seeds", best.seeds.size()) : "")};
  if (count > 1) sentences.push_back(against_runner_up(results));
  sentences.insert(sentences.end(),
                   {against_no_skill(results), ensemble_verdict(results), on_intervals(results)});
  std::erase(sentences, "");
  return sentences;
}

}  // namespace dart
