#include "common/figures/chart.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/core/text.h"
#include "common/figures/svg.h"

namespace dart {
namespace {

using enum Trace::Style;

constexpr double kWidth = 420;
constexpr double kLeastLeft = 56;
constexpr double kRight = kWidth - 14;
constexpr double kTop = 34;
constexpr double kBottom = 274;
constexpr double kLegendTop = kBottom + 54;
constexpr double kLegendRow = 17;
constexpr double kLetterWidth = 6.6;
constexpr double kDigitWidth = 7.6;

/// Okabe and Ito's, and two of Tol's.
std::string_view colour_of(const Trace& trace) {
  constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                                "#56b4e9", "#000000", "#882255", "#999933"};
  return trace.colour < 0 ? "#808080" : kColours.at(trace.colour % kColours.size());
}

/// An axis with its ends settled.
class Scale {
 public:
  Scale(const Axis& axis, const std::vector<double>& values, double from, double to)
      : axis_(axis), from_(from), to_(to) {
    for (const double value : values) {
      if (!shows(value)) continue;
      low_ = std::min(low_, warped(value));
      high_ = std::max(high_, warped(value));
    }
    if (low_ > high_) low_ = high_ = 0;
    const double margin = high_ > low_ ? 0.05 * (high_ - low_) : 0.5;
    low_ = std::isnan(axis.low) ? low_ - margin : warped(axis.low);
    high_ = std::isnan(axis.high) ? std::max(high_, low_) + margin : warped(axis.high);
    if (!axis.categories.empty())
      std::tie(low_, high_) = std::pair(-0.6, static_cast<double>(axis.categories.size()) - 0.4);
  }

  [[nodiscard]] bool shows(double value) const { return std::isfinite(warped(value)); }
  [[nodiscard]] double unclamped(double value) const {
    return from_ + (warped(value) - low_) / (high_ - low_) * (to_ - from_);
  }
  [[nodiscard]] double operator()(double value) const {
    return std::clamp(unclamped(value), std::min(from_, to_), std::max(from_, to_));
  }
  [[nodiscard]] bool holds(double value) const { return std::abs(unclamped(value) - (*this)(value)) < 0.01; }

  [[nodiscard]] std::vector<std::pair<double, std::string>> ticks() const {
    std::vector<std::pair<double, std::string>> ticks;
    ticks.reserve(axis_.categories.size());
    for (const std::string& category : axis_.categories) ticks.emplace_back(ticks.size(), category);
    if (!ticks.empty()) return ticks;
    std::vector<double> values = round_ticks(low_, high_, 6);
    if (axis_.logarithmic) {
      values.clear();
      const int decades = static_cast<int>(high_ - low_);
      for (auto power = static_cast<int>(std::floor(low_)); power <= high_; power += 1 + decades / 7) {
        for (const int digit : decades < 3 ? std::vector{1, 2, 5} : std::vector{1})
          values.push_back(digit * std::pow(10, power));
      }
    }
    for (const double value : values) {
      if (holds(value)) ticks.emplace_back(value, tick_label(value));
    }
    return ticks;
  }

 private:
  [[nodiscard]] double warped(double value) const { return axis_.logarithmic ? std::log10(value) : value; }

  const Axis& axis_;
  double from_;
  double to_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

std::string stroke_of(const Trace& trace) {
  if (trace.style == kGuide) return R"(fill="none" stroke="#c4c4c4")";
  return fmt::format(R"(fill="none" stroke="{}" stroke-width="1.8" stroke-linejoin="round"{})",
                     colour_of(trace), trace.style == kDashed ? R"( stroke-dasharray="5 4")" : "");
}

bool has_line(const Trace& trace) {
  return trace.style != kDots && trace.style != kRings && trace.style != kBars;
}

void draw_mark(Svg& svg, const Trace& trace, double x, double y, const std::string& label) {
  if (trace.style != kDots && trace.style != kRings && trace.style != kLineAndDots) return;
  svg.add(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.4" fill="{}" stroke="{}" stroke-width="1.4">{}</circle>)",
          x, y, trace.style == kRings ? "#fff" : colour_of(trace), colour_of(trace),
          label.empty() ? "" : "<title>" + Svg::escaped(label) + "</title>");
}

/// Bars of several traces stand side by side, in `slot` of `slots`.
void draw_trace(Svg& svg, const Trace& trace, const Scale& across, const Scale& up, int slot, int slots) {
  std::vector<Point> points = trace.points;
  std::erase_if(points, [&](const Point& point) {
    return !across.shows(point.x) || !up.shows(point.y) ||
           (trace.style == kGuide && !(across.holds(point.x) && up.holds(point.y)));
  });
  if (points.empty()) return;
  std::string path;
  for (const Point& point : points)
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', across(point.x), up(point.y));
  if (has_line(trace)) svg.add(R"(<path d="{}" {}/>)", path, stroke_of(trace));
  if (trace.style == kGuide)
    svg.text(across(points.back().x) - 2, std::max(up(points.back().y) - 3, kTop + 10), trace.name, "end",
             R"(font-size="10" fill="#777")");
  for (const Point& point : points) {
    double x = across(point.x);
    if (trace.style == kBars) {
      const double width = 0.84 * (across.unclamped(point.x + 1) - x) / slots;
      x += width * (slot + 0.5 - slots / 2.0);
      svg.add(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)", x - width / 2,
              std::min(up(point.y), up(0)), width, std::abs(up(0) - up(point.y)), colour_of(trace));
    }
    if (trace.colour == 0 && (trace.style == kBars || trace.style == kLineAndDots) && up.shows(point.low) &&
        up.shows(point.high))
      svg.line(x, up(point.low), x, up(point.high), trace.style == kBars ? "#222" : colour_of(trace));
    draw_mark(svg, trace, x, up(point.y), point.label);
  }
}

struct Key {
  const Trace* trace;
  std::string name;
  double x;
  double y;
};

std::vector<Key> lay_out_legend(const std::vector<Trace>& traces) {
  std::vector<Key> keys;
  double x = 12;
  double y = kLegendTop;
  for (const Trace& trace : traces) {
    if (trace.name.empty() || trace.style == kGuide) continue;
    const std::string name = excerpt(trace.name, 52);
    const double width = 36 + kLetterWidth * static_cast<double>(name.size());
    if (x + width > kWidth && !keys.empty()) std::tie(x, y) = std::pair(12, y + kLegendRow);
    keys.push_back({&trace, name, std::exchange(x, x + width), y});
  }
  return keys;
}

}  // namespace

bool Chart::has_data() const {
  return std::ranges::any_of(traces, [](const Trace& trace) {
    return trace.style != kGuide && std::ranges::any_of(trace.points, [](const Point& point) {
             return std::isfinite(point.x + point.y);
           });
  });
}

std::string Chart::svg() const {
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Trace& trace : traces) {
    for (const Point& point : trace.style == kGuide ? std::span<const Point>() : std::span(trace.points)) {
      if (std::isnan(point.x + point.y)) continue;
      const double reach = trace.style == kBars ? 0.5 : 0;
      xs.insert(xs.end(), {point.x - reach, point.x + reach});
      ys.insert(ys.end(), {point.y, point.low, point.high, trace.style == kBars ? 0 : point.y});
    }
  }
  const Scale up(y, ys, kBottom, kTop);
  double axis = kLeastLeft;
  for (const auto& [value, label] : up.ticks())
    axis = std::max(axis, 24 + kDigitWidth * static_cast<double>(label.size()));
  const Scale across(x, xs, axis, kRight);
  const std::vector<Key> keys = lay_out_legend(traces);

  Svg svg(kWidth, keys.empty() ? kBottom + 44 : keys.back().y + 10, title);
  svg.text(12, 19, title, "start", R"(font-size="14" font-weight="600")");
  for (const auto& [value, label] : across.ticks()) {
    svg.line(across(value), kBottom, across(value), kBottom + 4, "#777");
    svg.text(across(value), kBottom + 17, label, "middle");
  }
  for (const auto& [value, label] : up.ticks()) {
    svg.line(axis, up(value), kRight, up(value), "#eee");
    svg.text(axis - 5, up(value) + 4, label, "end");
  }
  svg.add(R"(<path d="M{} {}V{}H{}" fill="none" stroke="#777"/>)", axis, kTop, kBottom, kRight);
  svg.text((axis + kRight) / 2, kBottom + 34, x.label, "middle");
  svg.text(-(kTop + kBottom) / 2, 14, y.label, "middle", R"svg(transform="rotate(-90)")svg");
  const auto slots = static_cast<int>(std::ranges::count(traces, kBars, &Trace::style));
  for (int slot = 0; const Trace& trace : traces)
    draw_trace(svg, trace, across, up, trace.style == kBars ? slot++ : 0, slots);
  for (const auto& [trace, name, left, base] : keys) {
    if (has_line(*trace)) svg.add(R"(<path d="M{:.0f} {:.0f}h18" {}/>)", left, base - 4, stroke_of(*trace));
    if (trace->style == kBars)
      svg.add(R"(<rect x="{:.0f}" y="{:.0f}" width="14" height="10" fill="{}"/>)", left + 2, base - 9,
              colour_of(*trace));
    draw_mark(svg, *trace, left + 9, base - 4, "");
    svg.text(left + 23, base, name);
  }
  return svg.finish();
}

}  // namespace dart
