#include <cmath>
#include <ranges>
#include <set>

#include "stages/report/sections.h"

// A study is found from the models' settings, whatever they are called.
namespace dart {
namespace {

using Group = std::vector<const Contender*>;

/// The sets of single, home-trained models that differ in these keys alone, and do differ in the first. The
/// largest comes first.
std::vector<Group> varying(const Results& results, const std::vector<std::string>& keys) {
  std::map<Json, std::map<Json, const Contender*>> sets;
  for (const Contender& contender : results.contenders) {
    Json rest = values_of(contender.settings);
    if (contender.members > 1 || !rest.contains(keys.front())) continue;
    Json own;
    for (const std::string& key : keys) own.push_back(std::exchange(rest[key], nullptr));
    rest.erase("seed");
    sets[rest].emplace(own, &contender);
  }
  std::vector<Group> groups;
  for (const auto& [rest, members] : sets) {
    if (members.begin()->first.front() == members.rbegin()->first.front()) continue;
    const auto contenders = std::views::values(members);
    groups.emplace_back(contenders.begin(), contenders.end());
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::size);
  return groups;
}

std::string numbered(const std::string& name, size_t index) {
  return index == 0 ? name : fmt::format("{}-{}", name, index + 1);
}

Table skill_table(const Results& results, Table heading, Group group) {
  std::ranges::sort(group);  // the order of the ranking
  std::vector<ScoreColumn> columns;
  columns.reserve(results.thresholds.size());
  for (const double threshold : results.thresholds)
    columns.push_back(
        {{"CSI at " + results.target.amount(threshold), "csi_" + plain_digits(threshold), 3, false, true},
         {"csi", threshold}});
  const auto raw = [](const char* metric) { return Query{metric, kUndefined, "raw"}; };
  columns.insert(columns.end(),
                 {{{"Raw CSI", "raw_csi", 3, false, true}, results.at_headline("csi", "raw")},
                  {{with_units("Raw RMSE", results.target), "raw_rmse", kToScale, false, true}, raw("rmse")},
                  {{"Correlation", "correlation"}, raw("correlation")},
                  {{"SSIM", "ssim"}, raw("ssim")},
                  {{"R²", "r2"}, raw("r2")}});
  heading.remark = "Pooled, and calibrated CSI unless it says raw. ± is the deviation across seeds.";
  Table table = score_table(std::move(heading), group, columns);
  table.columns.insert(table.columns.end(), {{"Seeds", "seeds", 0}, {"Parameters", "parameters", 0}});
  for (size_t index = 0; index < group.size(); ++index)
    table.rows[index].insert(table.rows[index].end(), {Value{static_cast<double>(group[index]->seeds.size())},
                                                       Value{group[index]->parameters}});
  return table;
}

void add_beta_study(const Results& results, const Group& group, size_t index, Document& document) {
  const auto raw = [&](const char* metric) { return results.at_headline(metric, "raw"); };
  document.add(
      score_table({numbered("beta", index), "β and the loss",
                   "What β buys in raw CSI it may owe to bias alone: compare the calibrated column."},
                  group,
                  {{{"Raw CSI", "raw_csi", 3, false, true}, raw("csi")},
                   {{"Raw POD", "raw_pod"}, raw("pod")},
                   {{"Raw FAR", "raw_far"}, raw("far")},
                   {{"Raw bias", "raw_bias", 2, false, true}, raw("bias")},
                   {{"Calibrated CSI", "csi", 3, false, true}, results.at_headline("csi")}}));
  Chart trade{"The β trade-off", {"Bias"}, {"CSI", 0}};
  Chart by_beta{"CSI by β", {"β"}, {"CSI", 0}};
  std::set<std::string> losses;
  for (const Contender* contender : group) losses.insert(contender->settings.loss);
  for (int colour = 0; const std::string& loss : losses) {
    for (const std::string variant : {"raw", "calibrated"}) {
      Trace by_bias{loss + ", " + variant, variant == "raw" ? Trace::Style::kRings : Trace::Style::kDots,
                    colour};
      Trace line{by_bias.name, variant == "raw" ? Trace::Style::kDashed : Trace::Style::kLineAndDots, colour};
      for (const Contender* one : group) {
        if (one->settings.loss != loss) continue;
        const Value csi = one->score(results.at_headline("csi", variant));
        by_bias.points.push_back({.x = one->score(results.at_headline("bias", variant)).value,
                                  .y = csi.value,
                                  .label = fmt::format("β = {}", one->settings.beta)});
        line.points.push_back(
            {one->settings.beta, csi.value, csi.value - csi.seed_deviation, csi.value + csi.seed_deviation});
      }
      trade.traces.push_back(by_bias);
      by_beta.traces.push_back(line);
    }
    ++colour;
  }
  document.add(numbered("beta-trade-off", index), trade, "One point for each β.");
  document.add(numbered("csi-by-beta", index), by_beta, "Bars are the deviation across seeds, for one line.");
}

std::string finding(const Value& loss_without, const Value& alone) {
  if (std::isnan(loss_without.interval.low)) return "cannot be told";
  if (is_loss(loss_without)) return "useful: the others cannot replace it";
  if (is_gain(loss_without)) return "harmful beside the others";
  return is_gain(alone) ? "useful alone, but no effect beside the others" : "no effect beyond noise";
}

void add_leave_one_out(const Results& results, const Group& group, size_t index, Document& document) {
  using Inputs = std::set<std::string>;
  std::map<Inputs, const Contender*> by_inputs;
  for (const Contender* one : group)
    by_inputs.emplace(Inputs(one->settings.inputs.begin(), one->settings.inputs.end()), one);
  const auto& [all, full] =
      *std::ranges::max_element(by_inputs, {}, [](const auto& entry) { return entry.first.size(); });
  const Query csi = results.at_headline("csi");
  const Query raw_csi = results.at_headline("csi", "raw");
  Table table{
      numbered("leave-one-out", index),
      "Leaving one predictor out",
      fmt::format(
          "Against {}, with a calibrated CSI of {}. The raw change{} swings with the bias. "
          "Alone is the model on that predictor only, less calibrated climatology. One in "
          "twenty intervals misses zero by chance.",
          full->label, printed(full->score(csi).value),
          results.target.is_tbb() ? R"(, which is the figure behind the paper's "IVT paradox",)" : ""),
      {{"Predictor", "predictor"},
       {"Raw change (%)", "raw_change_percent", 0},
       {"Calibrated change", "change", 3, true},
       {"Alone", "alone", 3, true},
       {"Finding", "finding"}}};
  Chart chart{"Change in CSI without each predictor",
              {"Left out"},
              {"Calibrated CSI"},
              {{"", Trace::Style::kBars, 0}}};
  for (const std::string& channel : full->settings.inputs) {
    // `hour` and `season` are one predictor each, in two channels.
    if (is_clock_channel(channel) && channel.ends_with("_cos")) continue;
    const std::string input = is_clock_channel(channel) ? channel.substr(0, channel.find('_')) : channel;
    const auto own = channels_of({input}) | std::ranges::to<Inputs>();
    Inputs rest = all;
    for (const std::string& part : own) rest.erase(part);
    if (!by_inputs.contains(rest)) continue;
    const Contender& without = *by_inputs.at(rest);
    const Value change = results.difference(without, *full, csi);
    const Value alone = by_inputs.contains(own)
                            ? results.difference(*by_inputs.at(own), csi, *full,
                                                 results.at_headline("csi", "calibrated", "climatology"))
                            : Value();
    const double raw_full = full->score(raw_csi).value;
    table.rows.push_back(
        {input, Value{raw_full > 0 ? 100 * (without.score(raw_csi).value / raw_full - 1) : kUndefined},
         change, alone,
         finding(change, alone) + (without.rests_on_one_seed() || full->rests_on_one_seed()
                                       ? " (one seed: this may be luck in training)"
                                       : "")});
    chart.traces[0].points.push_back({static_cast<double>(chart.x.categories.size()), change.value,
                                      change.interval.low, change.interval.high});
    chart.x.categories.push_back(input);
  }
  document.add(table);
  document.add(numbered("leave-one-out-change", index), chart,
               "Paired 95% intervals, which allow for the seeds where there are several.");
}

}  // namespace

void add_studies(const Results& results, Document& document) {
  Group classical;
  for (const Contender& contender : results.contenders) {
    if (is_classical(contender.settings.arch) && contender.members == 1) classical.push_back(&contender);
  }
  const std::vector<Group> architectures = varying(results, {"arch", "width"});
  const std::vector<Group> betas = varying(results, {"beta", "loss"});
  const std::vector<Group> ablations = varying(results, {"inputs"});
  if (classical.empty() && architectures.empty() && betas.empty() && ablations.empty()) return;

  document.section("Studies", "Models that differ in one respect, side by side.");
  document.add(skill_table(results, {"baselines", "Classical baselines"}, classical));
  for (size_t index = 0; const Group& group : architectures) {
    if (!is_classical(group.front()->settings.arch))
      document.add(skill_table(results, {numbered("architectures", index++), "Architectures"}, group));
  }
  for (size_t index = 0; index < betas.size(); ++index)
    add_beta_study(results, betas[index], index, document);
  for (size_t index = 0; index < ablations.size(); ++index) {
    document.add(skill_table(results, {numbered("inputs", index), "Sets of inputs"}, ablations[index]));
    add_leave_one_out(results, ablations[index], index, document);
  }
}

}  // namespace dart
