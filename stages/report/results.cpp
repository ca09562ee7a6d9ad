#include "stages/report/results.h"

#include <cmath>

#include "common/core/parallel.h"

namespace dart {

Value Contender::score(const Query& query) const {
  const auto count = static_cast<double>(seeds.size());
  Value mean{0, {0, 0}};
  for (const ScoreSheet& seed : seeds) {
    const Value one = seed.score(query);
    mean = {mean.value + one.value / count,
            {mean.interval.low + one.interval.low / count, mean.interval.high + one.interval.high / count}};
  }
  double squares = 0;
  for (const ScoreSheet& seed : seeds) squares += std::pow(seed.score(query).value - mean.value, 2);
  if (count > 1 && query.reference.empty()) mean.seed_deviation = std::sqrt(squares / (count - 1));
  return mean;
}

std::vector<double> Contender::draws(const Query& query) const {
  std::vector<double> mean(first().draws(query).size());
  for (const ScoreSheet& seed : seeds) {
    std::vector<double> own = seed.draws(query);
    own.resize(mean.size(), kUndefined);
    for (size_t draw = 0; draw < mean.size(); ++draw)
      mean[draw] += own[draw] / static_cast<double>(seeds.size());
  }
  return mean;
}

Results::Results(Stage& stage, const Thresholds& events, const std::vector<std::string>& models)
    : layout(stage.layout()),
      verify(stage.study().verify),
      target(events.target),
      thresholds(events.values),
      headline(events.headline),
      split(read_split(stage)),
      grid(read_sample_grids(stage).target) {
  std::vector<ScoreSheet> sheets(models.size());
  parallel_for(models.size(), stage.threads(),
               [&](size_t index) { sheets[index] = {models[index], layout.scores(models[index]), target}; });
  std::map<std::pair<std::string, Json>, Contender> groups;
  for (ScoreSheet& sheet : sheets) {
    const std::string name = sheet.name();
    const ModelSettings& settings = stage.study().models.at(name);
    const std::string ending = fmt::format("-seed{}", settings.seed);
    const std::string stem = name.ends_with(ending) ? name.substr(0, name.size() - ending.size()) : name;
    Json shared = values_of(settings);
    shared.erase("seed");
    Contender& contender = groups[{stem, shared}];
    contender.seeds.push_back(std::move(sheet));
    contender.label = contender.seeds.size() > 1 ? stem : name;
    if (contender.seeds.size() > 1) continue;
    contender.settings = settings;
    contender.members = count_members(layout.prediction(name, "test", split.test.front()));
    if (!settings.from.empty() || !fs::exists(layout.model(name))) continue;
    const Json card = read_json(layout.model(name));
    contender.parameters = card.at("parameters");
    contender.settings.arch = card.at("arch");
  }
  for (auto& [key, contender] : groups) contenders.push_back(std::move(contender));
  std::ranges::stable_sort(contenders, std::greater(), [&](const Contender& one) {
    return std::fmax(one.score(at_headline("csi")).value, -1);
  });
  bootstrap = {static_cast<size_t>(number_in(best().first().table("scenes.csv").back(), "episode")) + 1,
               static_cast<size_t>(verify.draws)};
}

Value Results::difference(const Contender& one, const Query& its, const Contender& other,
                          const Query& others) const {
  const Value first = one.score(its);
  const Value second = other.score(others);
  const double change = first.value - second.value;
  std::vector<double> draws = one.draws(its);
  std::vector<double> rival = other.draws(others);
  rival.resize(draws.size(), kUndefined);
  std::ranges::transform(draws, rival, draws.begin(), std::minus());
  const Interval weather = bootstrap.interval(change, draws);

  double variance = 0;
  size_t freedom = 0;
  for (const auto& [deviation, seeds] : {std::pair(first.seed_deviation, one.seeds.size()),
                                         std::pair(second.seed_deviation, other.seeds.size())}) {
    if (std::isnan(deviation)) continue;
    variance += deviation * deviation / static_cast<double>(seeds);
    freedom += seeds - 1;
  }
  const double luck = freedom == 0 ? 0 : student_quantile(freedom) * std::sqrt(variance);
  return {
      change,
      {change - std::hypot(change - weather.low, luck), change + std::hypot(weather.high - change, luck)}};
}

}  // namespace dart
