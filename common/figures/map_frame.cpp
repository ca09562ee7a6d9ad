#include "common/figures/map_frame.h"

#include <gdal_priv.h>
#include <ogrsf_frmts.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/core/error.h"
#include "common/core/process.h"
#include "common/core/text.h"

namespace dart {
namespace {

constexpr double kLeft = 44;
constexpr double kTop = 26;
constexpr double kFullWidth = 236;
constexpr double kMostHeight = 420;

/// The stretches of the land's outlines that come near the box, as SVG path data.
class CoastTracer : public OGRDefaultConstGeometryVisitor {
 public:
  CoastTracer(const MapFrame& frame, const Box& box) : frame_(frame), box_(box) {}

  using OGRDefaultConstGeometryVisitor::visit;
  void visit(const OGRLinearRing* ring) override {
    const double middle = (box_.west + box_.east) / 2;
    const auto longitude = [&](int point) {
      return middle + std::remainder(ring->getX(point) - middle, 360);
    };
    bool drawing = false;
    for (int point = 1; point < ring->getNumPoints(); ++point) {
      const auto [south, north] = std::minmax({ring->getY(point - 1), ring->getY(point)});
      const auto [west, east] = std::minmax({longitude(point - 1), longitude(point)});
      const bool is_cut = std::min(std::abs(ring->getX(point - 1)), std::abs(ring->getX(point))) > 179.999 ||
                          east - west > 180;
      const bool shows =
          !is_cut && north >= box_.south && south <= box_.north && east >= box_.west && west <= box_.east;
      if (shows && !drawing)
        path += fmt::format("M{:.1f} {:.1f}", frame_.x_of(longitude(point - 1)),
                            frame_.y_of(ring->getY(point - 1)));
      if (shows)
        path += fmt::format(" {:.1f} {:.1f}", frame_.x_of(longitude(point)), frame_.y_of(ring->getY(point)));
      drawing = shows;
    }
  }

  std::string path;

 private:
  const MapFrame& frame_;
  Box box_;
};

std::string hex(const Colour& colour) { return fmt::format("#{:02x}", fmt::join(colour, "")); }

std::string degrees(double value, char positive, char negative) {
  if (std::fmod(value, 180) == 0) return fmt::format("{:g}°", std::abs(value));
  return fmt::format("{:g}°{}", std::abs(value), value > 0 ? positive : negative);
}

}  // namespace

MapFrame::MapFrame(const Grid& grid) : shape_(grid.shape()) {
  edges_ = grid.bounds().widened(std::max(grid.step(), kSamePlace) / 2);
  const double squeeze = std::cos((edges_.north + edges_.south) / 2 * std::numbers::pi / 180);
  const double aspect = (edges_.north - edges_.south) / ((edges_.east - edges_.west) * squeeze);
  width_ = std::min(kFullWidth, kMostHeight / aspect);
  height_ = width_ * aspect;

  RegisterOGRTopoJSON();
  const fs::path file = share_folder() / "maps/natural-earth-land-50m.topojson";
  const GDALDatasetUniquePtr land(GDALDataset::Open(file.c_str(), GDAL_OF_VECTOR));
  if (!land) throw Error("cannot read the coastlines in {}; install again", file);
  CoastTracer tracer(*this, edges_);
  for (const auto& feature : land->GetLayer(0)) feature->GetGeometryRef()->accept(&tracer);
  coast_ = tracer.path;
}

double MapFrame::x_of(double longitude) const {
  return kLeft + (longitude - edges_.west) / (edges_.east - edges_.west) * width_;
}
double MapFrame::y_of(double latitude) const {
  return kTop + (edges_.north - latitude) / (edges_.north - edges_.south) * height_;
}

void MapFrame::draw_coordinates(Svg& svg) const {
  for (const double longitude :
       round_ticks(edges_.west, edges_.east, std::max(static_cast<int>(width_ / 50), 1))) {
    svg.line(x_of(longitude), kTop + height_, x_of(longitude), kTop + height_ + 4, "#555");
    svg.text(x_of(longitude), kTop + height_ + 15, degrees(std::remainder(longitude, 360), 'E', 'W'),
             "middle", R"(font-size="11")");
  }
  for (const double latitude :
       round_ticks(edges_.south, edges_.north, std::max(static_cast<int>(height_ / 45), 1))) {
    svg.line(kLeft - 4, y_of(latitude), kLeft, y_of(latitude), "#555");
    svg.text(kLeft - 6, y_of(latitude) + 4, degrees(latitude, 'N', 'S'), "end", R"(font-size="11")");
  }
}

void MapFrame::draw_key(Svg& svg, const Palette& palette, bool has_missing) const {
  const double top = kTop + height_ + 25;
  const auto swatch = [&](double x, double y, const Colour& colour, const std::string& name) {
    svg.add(R"(<rect x="{:.0f}" y="{:.0f}" width="11" height="11" fill="{}"/>)", x, y, hex(colour));
    svg.text(x + 15, y + 10, name, "start", R"(font-size="11")");
    return x + 28 + 6 * static_cast<double>(name.size());
  };
  if (has_missing) swatch(kLeft, top + 28, kMissingColour, palette.missing);
  double x = kLeft;
  for (size_t index = palette.names.size(); index-- > 0;) {
    if (!palette.names[index].empty()) x = swatch(x, top, palette.colours[index], palette.names[index]);
  }
  if (!palette.names.empty()) return;
  std::vector<float> scale(palette.colours.size());
  for (size_t step = 0; step < scale.size(); ++step)
    scale[step] = static_cast<float>(std::lerp(
        palette.low, palette.high, (static_cast<double>(step) + 0.5) / static_cast<double>(scale.size())));
  svg.add(
      R"(<image x="{0}" y="{1:.0f}" width="{2}" height="10" preserveAspectRatio="none" style="image-rendering:pixelated" href="{3}"/>)"
      R"(<rect x="{0}" y="{1:.0f}" width="{2}" height="10" fill="none" stroke="#999"/>)",
      kLeft, top, kFullWidth, palette.picture(scale, {1, scale.size()}));
  svg.text(kLeft - 6, top + 9, palette.units, "end", R"(font-size="11")");
  for (const double value : round_ticks(palette.low, palette.high, 6))
    svg.text(kLeft + kFullWidth * (value - palette.low) / (palette.high - palette.low), top + 22,
             fmt::format("{:g}", value), "middle", R"(font-size="11")");
}

std::string MapFrame::svg(std::string_view title, std::span<const float> values, const Palette& palette,
                          std::string_view overlay) const {
  const bool has_missing = std::ranges::any_of(values, [](float value) { return std::isnan(value); });
  Svg svg(kLeft + kFullWidth + 16, kTop + height_ + (has_missing ? 68 : 52), title);
  svg.text(kLeft, 17, excerpt(title, 38), "start", R"(font-weight="600")");
  const std::string place =
      fmt::format(R"(x="{}" y="{}" width="{:.1f}" height="{:.1f}")", kLeft, kTop, width_, height_);
  svg.add(R"(<image class="field" {} preserveAspectRatio="none" href="{}"/>)", place,
          palette.picture(values, shape_));
  // The inner drawing clips the lines. They are dark on light, to show on any colour.
  svg.add(
      R"(<svg {0} viewBox="{1} {2} {3:.1f} {4:.1f}" fill="none" stroke-linejoin="round">)"
      R"(<path d="{5}" stroke="#fff" stroke-opacity=".7" stroke-width="2"/><path class="coast" d="{5}" stroke="#000" stroke-width=".7"/>{6}</svg>)",
      place, kLeft, kTop, width_, height_, coast_, overlay);
  svg.add(R"(<rect {} fill="none" stroke="#555"/>)", place);
  draw_coordinates(svg);
  draw_key(svg, palette, has_missing);
  return svg.finish();
}

}  // namespace dart
