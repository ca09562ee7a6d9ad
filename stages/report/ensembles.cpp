#include <cmath>

#include "common/arrays/npy.h"
#include "common/scores/ensemble.h"
#include "stages/report/cases.h"

namespace dart {
namespace {

using enum Trace::Style;
using Group = std::vector<const Contender*>;

constexpr size_t kMostDrawn = 4;

/// By calibrated Brier skill, the best first.
Group ensembles_of(const Results& results) {
  Group group;
  for (const Contender& contender : results.contenders) {
    if (contender.members > 1) group.push_back(&contender);
  }
  std::ranges::stable_sort(group, std::greater(), [&](const Contender* one) {
    return std::fmax(one->score(results.at_headline("brier_skill")).value, -HUGE_VAL);
  });
  return group;
}

std::span<const Contender* const> drawn(const Group& group) {
  return std::span(group).first(std::min(group.size(), kMostDrawn));
}

/// The unperturbed model, if the report has it.
std::optional<Contender> control_of(const Results& results, const Contender& ensemble) {
  for (const Contender& one : results.contenders) {
    for (const ScoreSheet& seed : one.seeds) {
      if (ensemble.settings.from == std::vector{seed.name()})
        return Contender{seed.name(), one.settings, {seed}};
    }
  }
  return std::nullopt;
}

void add_score_tables(const Results& results, const Group& group, Document& document) {
  for (const std::string variant : {"calibrated", "raw"}) {
    const auto plain = [&](const char* metric) { return Query{metric, kUndefined, variant}; };
    Table table =
        score_table({"ensembles-" + variant, variant == "raw" ? "Raw ensembles" : "Calibrated ensembles",
                     variant == "raw" ? "As the method gives them."
                                      : fmt::format("Brier skill is {}, against the base "
                                                    "rate. A spread-skill ratio (SSR) of 1 is right. "
                                                    "The empirical CRPS is that of the members as they "
                                                    "stand, and the others allow for their small number.",
                                                    results.event())},
                    group,
                    {{{"Brier skill", "brier_skill", 3, true}, results.at_headline("brier_skill", variant)},
                     {{with_units("CRPS", results.target), "crps", kToScale, true}, plain("crps")},
                     {{with_units("Empirical CRPS", results.target), "crps_empirical", kToScale, true},
                      plain("crps_empirical")},
                     {{"CRPSS", "crpss", 3, true}, plain("crpss")},
                     {{with_units("Tail CRPS", results.target), "twcrps", kToScale, true},
                      results.at_headline("twcrps", variant)},
                     {{"SSR", "ssr", 2, true}, plain("ssr")},
                     {{"SSR of the scene mean", "ssr_mean", 2, true}, plain("ssr_mean")}});
    table.columns.push_back({"Members", "members", 0});
    for (size_t index = 0; index < group.size(); ++index)
      table.rows[index].emplace_back(Value{static_cast<double>(group[index]->members)});
    table.rows.emplace_back(table.columns.size(), Value());
    table.rows.back()[0] = "Rival: a logistic fit";
    table.rows.back()[1] = group.front()->score(results.at_headline("brier_skill", "raw", "logistic"));
    document.add(table);
    document.add(score_table(
        {.name = "ensemble-patterns-" + variant,
         .title = "Patterns and distributions, " + variant,
         .remark = "Lower is better in all.",
         .folded = true},
        group,
        {{{with_units("Energy", results.target), "energy", kToScale, true}, plain("energy")},
         {{with_units("Variogram", results.target), "variogram", kToScale, true}, plain("variogram")},
         {{"Signature kernel", "signature", 3, true}, plain("signature")},
         {{"Spectral distance", "lsd", 2, true}, plain("lsd")},
         {{"Wasserstein", "wasserstein", 3, true}, plain("wasserstein")},
         {{results.target.is_tbb() ? "Share outside 160 to 345 K" : "Share outside the valid range",
           "out_of_range", 4, true},
          plain("out_of_range")}}));
  }
}

void add_sources_of_spread(const Results& results, const Group& group, Document& document) {
  Table table{"spread-sources",
              "Control, member and mean",
              with_units("Raw RMSE", results.target) +
                  ". A member is worse than the unperturbed control, and their mean should be "
                  "better. The shares of variance were measured on the validation split.",
              {{"Model", "model"},
               {"Control", "control_rmse", kToScale},
               {"A member", "member_rmse", kToScale},
               {"The mean", "mean_rmse", kToScale},
               {"Group", "group"},
               {"σ", "sigma"},
               {"From weights (%)", "weights_percent", 0},
               {"From inputs (%)", "inputs_percent", 0}}};
  for (const Contender* one : group) {
    const fs::path file = results.layout.ensemble(one->first().name());
    const Json pick = one->settings.from.empty() ? Json::object() : read_json(file);
    const auto control = control_of(results, *one);
    const auto count = static_cast<double>(one->members);
    const Value mean = one->score({"rmse", kUndefined, "raw"});
    const double scatter =
        one->score({"spread", kUndefined, "raw"}).value * std::sqrt((count - 1) / (count + 1));
    const double share = 100 * pick.value("weights_share", kUndefined);
    table.rows.push_back({one->label,
                          !control ? Value() : control->first().score({"rmse", kUndefined, "raw"}),
                          Value{std::hypot(mean.value, scatter)}, mean, pick.value("group", ""),
                          Value{pick.value("sigma", kUndefined)}, Value{share}, Value{100 - share}});
  }
  document.add(table);
  for (const Contender* one : group) {
    const fs::path file = results.layout.search(one->first().name());
    Table search{"search-" + one->first().name(),
                 "The search for " + one->first().name(),
                 "On the validation split, raw, with ten members.",
                 {{"Group", "group"},
                  {"Phase", "phase"},
                  {"σ", "sigma"},
                  {"CRPSS", "crpss"},
                  {"SSR", "ssr", 2},
                  {"SSR of the scene mean", "ssr_mean", 2},
                  {"Outcome", "outcome"}},
                 {},
                 true};
    for (const CsvRow& row : fs::exists(file) ? read_csv(file, {}) : std::vector<CsvRow>()) {
      search.rows.push_back({row.at("group"), row.at("phase"), Value{number_in(row, "sigma")},
                             Value{number_in(row, "crpss")}, Value{number_in(row, "ssr")},
                             Value{number_in(row, "ssr_mean")},
                             row.at("picked") == "1" ? "picked" : (row.at("tied") == "1" ? "tied" : "")});
    }
    document.add(search);
  }
}

void add_charts(const Results& results, const Group& group, Document& document) {
  for (const double threshold : results.thresholds) {
    Chart chart{"Reliability " + results.target.event(threshold),
                {"Forecast probability", 0, 1},
                {"Observed frequency", 0, 1},
                {{"", kGuide, -1, {{0, 0}, {1, 1}}}}};
    for (int colour = 0; const Contender* one : drawn(group))
      chart.traces.push_back(
          {one->label, kLineAndDots, colour++,
           one->first().against({"reliability_observed", threshold}, "reliability_forecast")});
    chart.traces.push_back(
        {"logistic fit", kDashed, -1,
         group.front()->first().against({"reliability_observed", threshold, "raw", "logistic"},
                                        "reliability_forecast")});

    document.add("reliability-" + plain_digits(threshold), chart,
                 "Calibrated. On the diagonal, 30% happens 30% of the time. High probabilities are rare, and "
                 "uncertain.");
  }
  Chart ranks{"Rank histogram",
              {"Share of members below the observation", 0, 1},
              {"Frequency, where flat is 1", 0},
              {{"", kGuide, -1, {{0, 1}, {1, 1}}}}};
  Chart spread{"Error by spread",
               {with_units("Spread", results.target), 0},
               {with_units("RMSE of the mean", results.target), 0}};
  Chart spectra{"Members' power over the observed",
                {.label = "Wavelength (pixels)", .logarithmic = true},
                {.label = "Ratio", .logarithmic = true}};
  for (int colour = 0; const Contender* one : drawn(group)) {
    const auto members = static_cast<double>(one->members);
    for (const std::string variant : {"calibrated", "raw"}) {
      std::vector<Point> points = one->first().curve({"rank_histogram", kUndefined, variant});
      for (Point& point : points) point = {point.x / members, point.y * (members + 1)};
      ranks.traces.push_back(
          {variant == "raw" ? "" : one->label, variant == "raw" ? kDashed : kLine, colour, points});
    }
    spread.traces.push_back(
        {one->label, kLineAndDots, colour, one->first().against({"binned_rmse"}, "binned_spread")});

    spectra.traces.push_back({one->label, kLine, colour++, one->first().curve({"power_ratio"})});
  }
  ranks.y.high = 4;
  Trace diagonal{"", kGuide};
  double reach = 0;
  for (const Trace& trace : spread.traces) {
    for (const Point& point : trace.points) reach = std::fmax(reach, point.x);
  }
  // In short steps, since a guide loses the points that are off its chart.
  for (int step = 0; step <= 100; ++step) diagonal.points.push_back({reach * step / 100, reach * step / 100});

  spread.traces.insert(spread.traces.begin(), diagonal);

  document.add("rank-histogram", ranks,
               "Solid is calibrated and dashed is raw, cut off at 4. A U means too little spread, and a dome "
               "too much.");
  document.add(
      "spread-and-error", spread,
      "Calibrated, in ten groups of equal size. On the diagonal, spread tells how large the error is.");
  document.add("member-spectra", spectra,
               "Calibrated. Near 1, members have the texture of the observations.");
}

void add_maps(const Results& results, const Group& group, Time time, const MapFrame& frame,
              Document& document) {
  const Palette palette = field_palette(results);
  const Array observed = read_npy(results.layout.samples().target(time), results.grid.shape());
  for (const Contender* one : drawn(group)) {
    const std::string name = "members-" + one->first().name() + "-";
    const SceneForecast forecast(results, *one, time);
    document.part(fmt::format("{} at {} UTC", one->first().name(), readable(time)),
                  "A typical scene, calibrated.");
    document.add_map(name + "observed", frame.svg("Observed", observed.values, palette));
    if (const auto control = control_of(results, *one)) {
      document.add_map(
          name + "control",
          frame.svg("Control", SceneForecast(results, *control, time).calibrated.values, palette));
    } else {
      document.add_map(name + "second", frame.svg("Another member", forecast.calibrated.plane(1), palette));
    }
    document.add_map(name + "first", frame.svg("A member", forecast.calibrated.plane(0), palette));
    document.add_map(name + "mean", frame.svg("The mean", ensemble_mean(forecast.calibrated), palette));
    document.add_map(name + "probability",
                     frame.svg("Probability of " + short_event(results.target, results.headline),
                               forecast.percents, Palette::sequential("%", 0, 100)));
  }
}

}  // namespace

std::vector<fs::path> ensemble_inputs(const Results& results, Time time) {
  std::vector<fs::path> files;
  const Group group = ensembles_of(results);
  for (const Contender* one : drawn(group)) {
    std::ranges::move(SceneForecast::inputs(results, *one, time), std::back_inserter(files));
    if (const auto control = control_of(results, *one))
      std::ranges::move(SceneForecast::inputs(results, *control, time), std::back_inserter(files));
  }
  return files;
}

std::string ensemble_verdict(const Results& results) {
  const Group group = ensembles_of(results);
  if (group.empty()) return "";
  const Contender& best = *group.front();
  const Query skill = results.at_headline("brier_skill");
  const Query logistic = results.at_headline("brier_skill", "raw", "logistic");
  if (std::isnan(best.score(skill).value)) return "";
  const Value lead = results.difference(best, skill, best, logistic);
  std::string text =
      fmt::format("For probabilities, {}{} has a Brier skill of {}, against {} for a plain logistic fit",
                  best.label, group.size() > 1 ? " is the best ensemble. It" : "",
                  printed(best.score(skill).value), printed(best.score(logistic).value));
  if (std::isnan(lead.interval.low)) return text + ".";
  return text + fmt::format(": {} ({}).",
                            is_gain(lead)
                                ? "better beyond noise"
                                : (is_loss(lead) ? "worse beyond noise" : "a difference within noise"),
                            printed(lead.interval));
}

void add_ensembles(const Results& results, Time time, const MapFrame& frame, Document& document) {
  const Group group = ensembles_of(results);
  if (group.empty()) return;
  document.section(
      "Ensembles",
      "Calibration widens the members about their mean, maps their quantiles, and turns the "
      "number of members with an event into a probability, all as fitted on the validation split. "
      "Elsewhere in this report an ensemble's events are its members' vote, and its errors "
      "those of their mean.");
  add_score_tables(results, group, document);
  add_charts(results, group, document);
  add_sources_of_spread(results, group, document);
  add_maps(results, group, time, frame, document);
}

}  // namespace dart
