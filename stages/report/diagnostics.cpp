#include <cmath>

#include "common/arrays/npy.h"
#include "stages/report/sections.h"

namespace dart {
namespace {

using enum Trace::Style;

/// A point for each model, raw as a ring and calibrated as a dot, coloured by architecture.
void add_scatter(const Results& results, Chart& chart,
                 const std::function<Point(const Contender&, const std::string& variant)>& place) {
  std::map<std::string, std::array<Trace, 2>> by_arch;
  for (const Contender& contender : results.contenders) {
    const std::string kind = contender.members > 1 ? "ensemble" : contender.settings.arch;
    const auto colour = static_cast<int>(by_arch.size());
    auto& traces =
        by_arch.try_emplace(kind, std::array{Trace{"", kRings, colour}, Trace{kind, kDots, colour}})
            .first->second;
    for (size_t index = 0; const std::string variant : {"raw", "calibrated"})
      traces[index++].points.emplace_back(place(contender, variant)).label = contender.label + ", " + variant;
  }
  for (const auto& [arch, traces] : by_arch)
    chart.traces.insert(chart.traces.end(), traces.begin(), traces.end());
}

Chart similarity_trap(const Results& results) {
  Chart chart{"The similarity trap", {"Correlation with the observations"}, {"CSI", 0}};
  add_scatter(results, chart, [&](const Contender& one, const std::string& variant) {
    return Point{one.score({"correlation", kUndefined, variant}).value,
                 one.score(results.at_headline("csi", variant)).value};
  });
  const double everywhere =
      results.best().score(results.at_headline("csi", "raw", results.every_pixel())).value;
  Trace level{results.every_pixel_label(), kDashed};
  for (const Trace& trace : chart.traces) {
    for (const Point& point : trace.points) {
      if (!std::isnan(point.x))
        level.points.insert(level.points.end(), {{point.x - 0.01, everywhere}, {point.x + 0.01, everywhere}});
    }
  }
  std::ranges::sort(level.points, {}, &Point::x);
  chart.traces.push_back(level);
  return chart;
}

Chart performance_diagram(const Results& results) {
  Chart chart{"Performance diagram", {"Success ratio (1 − FAR)", 0, 1}, {"Probability of detection", 0, 1}};
  for (const double csi : {0.1, 0.2, 0.3, 0.5, 0.7}) {
    Trace& guide = chart.traces.emplace_back(Trace{fmt::format("CSI {}", csi), kGuide});
    for (int step = 0; step <= 40; ++step) {
      const double success = csi + (1 - csi) * std::pow(step / 40.0, 2);
      guide.points.push_back({success, 1 / (1 / csi + 1 - 1 / success)});
    }
  }
  for (const double bias : {0.4, 1.0, 2.5})  // A bias of 0.5 would end on the label of CSI 0.5.
    chart.traces.push_back(
        {fmt::format("bias {}", bias), kGuide, -1, {{0, 0}, {std::min(1.0, 1 / bias), std::min(1.0, bias)}}});
  add_scatter(results, chart, [&](const Contender& one, const std::string& variant) {
    return Point{1 - one.score(results.at_headline("far", variant)).value,
                 one.score(results.at_headline("pod", variant)).value};
  });
  return chart;
}

void add_leaders(const Results& results, Chart& chart, Trace::Style style,
                 const std::function<std::vector<Point>(const Contender&)>& points_of) {
  for (int colour = 0; const Contender& contender : results.leaders())
    chart.traces.push_back({contender.label, style, colour++, points_of(contender)});
}

Chart roc(const Results& results) {
  Chart chart{"ROC",
              {"False alarm rate", 0, 1},
              {"Probability of detection", 0, 1},
              {{"no skill", kGuide, -1, {{0, 0}, {1, 1}}}}};
  add_leaders(results, chart, kLine, [&](const Contender& one) {
    std::vector<Point> points = one.first().against(results.at_headline("roc_pod"), "roc_pofd");
    if (!points.empty() && !std::isnan(points[0].x + points[0].y)) {
      points.insert(points.begin(), {0, 0});
      points.push_back({1, 1});
    }
    return points;
  });
  return chart;
}

Chart fss(const Results& results) {
  Chart chart{
      "Fractions skill score by scale", {.label = "Window (pixels)", .logarithmic = true}, {"FSS", 0, 1}};
  const auto by_scale = [&](const Contender& one, const std::string& variant, const std::string& reference) {
    std::vector<Point> points;
    for (const double scale : results.verify.scales) {
      const Value score = one.score(results.at_headline(fmt::format("fss_{}", scale), variant, reference));
      points.push_back({scale, score.value, score.interval.low, score.interval.high});
    }
    std::ranges::sort(points, {}, &Point::x);
    return points;
  };
  add_leaders(results, chart, kLineAndDots,
              [&](const Contender& one) { return by_scale(one, "calibrated", ""); });
  chart.traces.push_back({"climatology", kLine, -1, by_scale(results.best(), "calibrated", "climatology")});
  chart.traces.push_back(
      {results.every_pixel_label(), kDashed, -1, by_scale(results.best(), "raw", results.every_pixel())});
  return chart;
}

Chart spectra(const Results& results) {
  Chart chart{
      "Power spectrum along rows",
      {.label = "Wavelength (pixels)", .logarithmic = true},
      {.label = results.target.is_tbb() ? "Power (K²)" : "Power, in the units squared", .logarithmic = true}};
  add_leaders(results, chart, kLine,
              [](const Contender& one) { return one.first().curve({"power_forecast"}); });
  chart.traces.push_back({"observed", kDashed, 6, results.best().first().curve({"power_observed"})});
  return chart;
}

Chart by_stratum(const Results& results, const std::string& stratum, const std::string& title,
                 const std::string& axis) {
  Chart chart{title, {axis}, {"CSI", 0}};
  add_leaders(results, chart, kLineAndDots,
              [&](const Contender& one) { return one.first().strata(stratum, results.at_headline("csi")); });
  chart.traces.push_back(
      {results.every_pixel_label(), kDashed, -1,
       results.best().first().strata(stratum, results.at_headline("csi", "raw", results.every_pixel()))});
  const std::vector<Point> groups = chart.traces.back().points;
  if (groups.size() < 2) return {};  // as by hour, with daily data

  for (const Point& group : groups) chart.x.categories.push_back(fmt::format("{:g}", group.x));
  for (Trace& trace : chart.traces) {
    for (Point& point : trace.points)
      point.x = static_cast<double>(std::ranges::find(groups, point.x, &Point::x) - groups.begin());
  }
  return chart;
}

void add_score_maps(const Results& results, const MapFrame& frame, Document& document) {
  const std::string& name = results.best().first().name();
  const fs::path folder = results.layout.scores(name) / "maps";
  if (!fs::exists(folder / "calibrated_csi.npy")) return;
  document.part("Where " + name + " does well",
                "Each pixel over all test scenes, calibrated. One pixel sees few events, so read the broad "
                "pattern only.");
  const auto read = [&](const std::string& metric) {
    return read_npy(folder / ("calibrated_" + metric + ".npy"), results.grid.shape()).values;
  };
  document.add_map("map-csi", frame.svg("CSI", read("csi"), Palette::sequential("", 0, 1)));
  document.add_map(
      "map-bias",
      frame.svg("Bias", read("bias"),
                Palette::blended("", {{0, {179, 88, 6}}, {1, {247, 247, 247}}, {2, {84, 39, 136}}}, 20)));
  const double usual = results.best().score({"rmse"}).value;
  document.add_map("map-rmse",
                   frame.svg("RMSE", read("rmse"),
                             Palette::sequential(results.target.units, 0, usual > 0 ? 2 * usual : 1)));
}

}  // namespace

void add_diagnostics(const Results& results, const MapFrame& frame, Document& document) {
  document.section(
      "Where the skill lies",
      fmt::format(
          "Events are {}. Curves are of the leading models, calibrated, with the intervals of the best.",
          results.event()));
  document.add("similarity-trap", similarity_trap(results),
               "Rings are raw forecasts and dots calibrated ones. A smooth field can correlate well and miss "
               "every event, so a ring far right can lie far down.");
  document.add("performance-diagram", performance_diagram(results),
               "Better is towards the top right. Calibration moves each ring to a dot near a bias of 1.");
  document.add("roc", roc(results),
               "How well event pixels are ranked ahead of the others, whatever the bias.");
  document.add("fss", fss(results),
               "The score's sums are pooled over all scenes, not averaged scene by scene. A scene with no "
               "event on either side adds nothing, and nor does a missing pixel.");
  document.add("csi-by-cover",
               by_stratum(results, "cover", "CSI against event cover",
                          "Scenes with at least this share of event pixels (%)"),
               "CSI rises with cover even with no skill, so one widespread event proves little. Each group "
               "ends where the next begins.");
  document.add("spectra", spectra(results),
               "Power below the observed means that features of that size are smoothed away.");
  document.add("csi-by-month", by_stratum(results, "month", "CSI by month", "Month"),
               "A month with under three episodes has no interval.");
  document.add("csi-by-hour", by_stratum(results, "hour", "CSI by hour", "Hour (UTC)"),
               "Read each against the dashed line, which is that hour's share of event pixels.");
  add_score_maps(results, frame, document);
}

}  // namespace dart
