#include "common/figures/map_frame.h"

#include <gdal_priv.h>
#include <ogrsf_frmts.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

#include "common/core/error.h"
#include "common/core/process.h"
#include "common/core/text.h"

namespace dart {
namespace {

constexpr double kLeft = 44;
constexpr double kTop = 26;
constexpr double kFullWidth = 236;
constexpr double kMostHeight = 420;
constexpr double kLetterWidth = 6;
constexpr double kKeyRow = 16;
constexpr std::string_view kSmall = R"(font-size="11")";

// For no value. Cloud is drawn in greys, and on other maps a buff sea would pass for land.
constexpr Colour kBuff{226, 205, 170};
constexpr Colour kGrey{205, 205, 205};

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

double width_of(std::string_view words) { return kLetterWidth * static_cast<double>(words.size()); }

/// An entry of the key. One without a colour is text alone.
struct Swatch {
  std::string name;
  std::optional<Colour> colour;
  double x = 0;
  double y = 0;
};

/// In as many rows as they need.
void lay_out(std::vector<Swatch>& swatches, double top) {
  double x = kLeft;
  for (Swatch& swatch : swatches) {
    const double width = 22 + width_of(swatch.name);
    if (x > kLeft && x + width > kLeft + kFullWidth + 22) std::tie(x, top) = std::pair(kLeft, top + kKeyRow);
    swatch.x = std::exchange(x, x + width);
    swatch.y = top;
  }
}

/// Whether the units fit to the left of the colour bar.
bool has_short_units(const Palette& palette) { return palette.units.size() <= 4; }

}  // namespace

MapFrame::MapFrame(const Grid& grid, const Target& target)
    : shape_(grid.shape()), no_value_(target.is_tbb() ? kBuff : kGrey) {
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
             "middle", kSmall);
  }
  for (const double latitude :
       round_ticks(edges_.south, edges_.north, std::max(static_cast<int>(height_ / 45), 1))) {
    svg.line(kLeft - 4, y_of(latitude), kLeft, y_of(latitude), "#555");
    svg.text(kLeft - 6, y_of(latitude) + 4, degrees(latitude, 'N', 'S'), "end", kSmall);
  }
}

void MapFrame::draw_colour_bar(Svg& svg, const Palette& palette, double top) const {
  const auto steps = static_cast<double>(palette.colours.size());
  std::vector<float> scale(palette.colours.size());
  std::iota(scale.begin(), scale.end(), 0.5F);
  svg.add(
      R"(<image x="{0}" y="{1:.0f}" width="{2}" height="10" preserveAspectRatio="none" style="image-rendering:pixelated" href="{3}"/>)"
      R"(<rect x="{0}" y="{1:.0f}" width="{2}" height="10" fill="none" stroke="#999"/>)",
      kLeft, top, kFullWidth,
      Palette{.high = steps, .colours = palette.colours}.picture(scale, {1, scale.size()}, no_value_));
  if (has_short_units(palette)) svg.text(kLeft - 6, top + 9, palette.units, "end", kSmall);
  const std::vector<double> ticks =
      palette.edges.empty() ? round_ticks(palette.low, palette.high, 6) : palette.edges;
  double taken = 0;
  for (const auto [index, value] : std::views::enumerate(ticks)) {
    const double x =
        kLeft + kFullWidth * (palette.edges.empty() ? (value - palette.low) / (palette.high - palette.low)
                                                    : static_cast<double>(index + 1) / steps);
    const std::string label = tick_label(value);
    if (x - width_of(label) / 2 < taken || x + width_of(label) / 2 > kLeft + kFullWidth + 16) continue;
    svg.line(x, top + 10, x, top + 13, "#999");
    svg.text(x, top + 23, label, "middle", palette.edges.empty() ? kSmall : R"(font-size="9.5")");
    taken = x + width_of(label) / 2 + 2;
  }
}

std::string MapFrame::svg(std::string_view title, std::span<const float> values, const Palette& palette,
                          std::string_view overlay) const {
  std::vector<Swatch> swatches;
  for (const auto& [name, colour] : std::views::zip(palette.names, palette.colours) | std::views::reverse) {
    if (!name.empty()) swatches.push_back({name, colour});
  }
  if (!has_short_units(palette)) swatches.push_back({"In " + excerpt(palette.units, 36)});
  if (std::ranges::any_of(values, [](float value) { return std::isnan(value); }))
    swatches.push_back({palette.missing, no_value_});
  const double key_top = kTop + height_ + 25;
  lay_out(swatches, key_top + (palette.names.empty() ? 29 : 0));

  Svg svg(kLeft + kFullWidth + 16, std::max(key_top + 27, swatches.empty() ? 0 : swatches.back().y + kKeyRow),
          title);
  svg.text(kLeft, 17, excerpt(title, 38), "start", R"(font-weight="600")");
  const std::string place =
      fmt::format(R"(x="{}" y="{}" width="{:.1f}" height="{:.1f}")", kLeft, kTop, width_, height_);
  // Smoothing would give large pixels colours that are not in the key.
  svg.add(R"(<image class="field" {} preserveAspectRatio="none"{} href="{}"/>)", place,
          static_cast<double>(shape_[1]) < width_ ? R"( style="image-rendering:pixelated")" : "",
          palette.picture(values, shape_, no_value_));
  // The inner drawing clips the lines. They are dark on light, to show on any colour.
  svg.add(
      R"(<svg {0} viewBox="{1} {2} {3:.1f} {4:.1f}" fill="none" stroke-linejoin="round">)"
      R"(<path d="{5}" stroke="#fff" stroke-opacity=".7" stroke-width="2"/><path class="coast" d="{5}" stroke="#000" stroke-width=".7"/>{6}</svg>)",
      place, kLeft, kTop, width_, height_, coast_, overlay);
  svg.add(R"(<rect {} fill="none" stroke="#555"/>)", place);
  draw_coordinates(svg);
  if (palette.names.empty()) draw_colour_bar(svg, palette, key_top);
  for (const auto& [name, colour, x, y] : swatches) {
    if (colour)
      svg.add(R"(<rect x="{:.0f}" y="{:.0f}" width="11" height="11" fill="{}"/>)", x, y, hex(*colour));
    svg.text(x + (colour ? 15 : 0), y + 10, name, "start", kSmall);
  }
  return svg.finish();
}

}  // namespace dart
