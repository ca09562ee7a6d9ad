#include "common/figures/svg.h"

#include <cmath>
#include <inja/inja.hpp>

namespace dart {

Svg::Svg(double width, double height, std::string_view description) {
  add(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {:.0f} {:.0f}" role="img" font-family="system-ui, sans-serif" font-size="12" fill="#222">)"
      R"(<title>{}</title><rect width="100%" height="100%" fill="#fff"/>)",
      width, height, escaped(description));
}

std::string Svg::escaped(std::string_view words) { return inja::htmlescape(std::string(words)); }

void Svg::text(double x, double y, std::string_view words, std::string_view anchor,
               std::string_view attributes) {
  add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" {}>{}</text>)", x, y, anchor, attributes,
      escaped(words));
}

void Svg::line(double x1, double y1, double x2, double y2, std::string_view colour) {
  add(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}"/>)", x1, y1, x2, y2, colour);
}

std::vector<double> round_ticks(double low, double high, int count) {
  if (!(high > low)) return {low};
  const double least = (high - low) / count;
  double step = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= step < least * (1 - 1e-9) ? factor : 1;
  std::vector<double> ticks;
  for (auto index = std::llround(std::ceil(low / step - 1e-9));
       static_cast<double>(index) <= high / step + 1e-9; ++index)
    ticks.push_back(static_cast<double>(index) * step);
  return ticks;
}

std::string tick_label(double value) {
  const std::string brief = fmt::format("{:g}", value);
  const std::string full = fmt::format("{:.10g}", value);
  return std::stod(brief) == std::stod(full) ? brief : full;
}

}  // namespace dart
