#include "common/figures/palette.h"

#include <cpl_string.h>
#include <cpl_vsi.h>
#include <gdal_frmts.h>
#include <gdal_priv.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>

#include "common/core/csv.h"
#include "common/core/error.h"
#include "common/figures/image_bytes.h"

namespace dart {
namespace {

std::string png_address(std::vector<uint8_t> indices, const Shape& shape, GDALColorTable& table) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    GDALRegister_MEM();
    GDALRegister_PNG();
  });
  const auto rows = static_cast<int>(shape[0]);
  const auto columns = static_cast<int>(shape[1]);
  const GDALDatasetUniquePtr image(
      GetGDALDriverManager()->GetDriverByName("MEM")->Create("", columns, rows, 1, GDT_Byte, nullptr));
  GDALRasterBand* band = image->GetRasterBand(1);
  band->SetColorTable(&table);
  const std::array<const char*, 2> options{"ZLEVEL=3", nullptr};
  if (band->RasterIO(GF_Write, 0, 0, columns, rows, indices.data(), columns, rows, GDT_Byte, 0, 0) != CE_None)
    throw Error("cannot draw a map: {}", CPLGetLastErrorMsg());
  const std::string png = image_bytes(*image, "PNG", options.data());
  const std::unique_ptr<char, decltype(&VSIFree)> text(
      CPLBase64Encode(static_cast<int>(png.size()), reinterpret_cast<const GByte*>(png.data())), VSIFree);
  return std::string("data:image/png;base64,") + text.get();
}

/// Grey above the threshold, and ever brighter colour below it. Lightness changes evenly, so it reads without
/// hue too.
Palette cloud_tops(double threshold_k) {
  return Palette::blended("K",
                          {{threshold_k - 30, {250, 240, 90}},
                           {threshold_k - 15, {225, 95, 70}},
                           {threshold_k, {85, 30, 140}},
                           {threshold_k, {250, 250, 250}},
                           {threshold_k + 80, {70, 70, 70}}},
                          110);
}

/// Blank where it is dry, then blue, green, yellow, red and purple, as on a radar's display.
Palette precipitation(const Target& rain, double threshold) {
  Palette palette{.units = rain.units,
                  .colours = {{255, 255, 255},
                              {214, 234, 248},
                              {160, 203, 238},
                              {96, 160, 220},
                              {40, 105, 190},
                              {60, 170, 90},
                              {245, 220, 60},
                              {245, 145, 35},
                              {210, 35, 35},
                              {165, 40, 160},
                              {70, 10, 90}},
                  .edges = {0.1, 0.5, 1, 2, 5, 10, 20, 50, 100, 200}};
  if (rain.units == "mm/h") palette.edges = {0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100};
  // In other units the threshold tells the order of magnitude.
  if (!rain.units.starts_with("mm") && threshold > 0) {
    for (double& edge : palette.edges) edge *= std::pow(10, std::round(std::log10(threshold)) - 1);
  }
  return palette;
}

/// Round values, at about equal steps of the quantity's transform.
std::vector<double> transformed_edges(const Target& target, double least, double most) {
  constexpr size_t kSteps = 10;
  Array steps({kSteps - 1});
  for (size_t step = 1; step < kSteps; ++step)
    steps.values[step - 1] = static_cast<float>(
        std::lerp(target.transformed(least), target.transformed(most), static_cast<double>(step) / kSteps));
  std::vector<double> edges;
  for (const float edge : target.physical(steps).values)
    edges.push_back(target.origin() + std::stod(fmt::format("{:.2g}", edge - target.origin())));
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  return edges;
}

}  // namespace

Palette Palette::blended(std::string units, const std::vector<Stop>& stops, size_t steps) {
  Palette palette{std::move(units), stops.front().value, stops.back().value, std::vector<Colour>(steps)};
  for (size_t step = 0; step < steps; ++step) {
    const double value =
        std::lerp(palette.low, palette.high, (static_cast<double>(step) + 0.5) / static_cast<double>(steps));
    const auto above = std::ranges::upper_bound(stops, value, {}, &Stop::value);
    const Stop& below = *std::prev(above);
    for (size_t part = 0; part < 3; ++part)
      palette.colours[step][part] = static_cast<uint8_t>(std::lround(std::lerp(
          below.colour[part], above->colour[part], (value - below.value) / (above->value - below.value))));
  }
  return palette;
}

Palette Palette::of(const Target& target, double threshold, const fs::path& quantile_map) {
  if (target.is_tbb()) return cloud_tops(threshold);
  if (target.is_rain()) return precipitation(target, threshold);
  std::vector<double> knots = read_csv_numbers(quantile_map).at(target.column("calibrated"));
  (target.above ? knots.back() : knots.front()) = threshold;  // that knot may lie far beyond any observation
  auto [least, most] = std::ranges::minmax(knots);
  if (least == most) most += std::max(std::abs(most), 1.0);
  Palette palette =
      target.above ? sequential(target.units, least, most) : sequential(target.units, most, least);
  if (target.transform == "none") return palette;
  palette.edges = transformed_edges(target, least, most);
  palette.edge_goes_up = target.above;
  const std::vector<Colour> all = std::exchange(palette.colours, {});
  for (size_t step = 0; step <= palette.edges.size(); ++step)
    palette.colours.push_back(all[step * (all.size() - 1) / palette.edges.size()]);
  return palette;
}

Palette Palette::sequential(std::string units, double from, double to) {
  std::vector<Stop> stops{{from, {255, 255, 245}},
                          {(2 * from + to) / 3, {161, 218, 180}},
                          {(from + 2 * to) / 3, {45, 145, 190}},
                          {to, {20, 35, 110}}};
  std::ranges::sort(stops, {}, &Stop::value);
  return blended(std::move(units), stops, 20);
}

Palette Palette::outcomes() {
  // Okabe and Ito's colours, which colour-blind readers can tell apart.
  return {"",
          -0.5,
          3.5,
          {{245, 245, 245}, {86, 180, 233}, {213, 94, 0}, {45, 45, 45}},
          {"", "False alarm", "Miss", "Hit"}};
}

std::string Palette::picture(std::span<const float> values, const Shape& shape, Colour no_value) const {
  GDALColorTable table;
  for (size_t index = 0; index <= colours.size(); ++index) {
    const auto [red, green, blue] = index < colours.size() ? colours[index] : no_value;
    const GDALColorEntry entry{red, green, blue, 255};
    table.SetColorEntry(static_cast<int>(index), &entry);
  }
  const auto steps = static_cast<float>(colours.size());
  const auto scale = static_cast<float>(steps / (high - low));
  std::vector<uint8_t> indices(values.size());
  std::ranges::transform(values, indices.begin(), [&, first = static_cast<float>(low)](float value) {
    if (std::isnan(value)) return static_cast<uint8_t>(steps);
    if (edges.empty())
      return static_cast<uint8_t>(std::clamp(std::ceil((value - first) * scale) - 1, 0.0F, steps - 1));
    return static_cast<uint8_t>(std::ranges::count_if(
        edges, [&](float edge) { return edge_goes_up ? edge <= value : edge < value; }));
  });
  return png_address(std::move(indices), shape, table);
}

}  // namespace dart
