#include "common/figures/palette.h"

#include <cpl_string.h>
#include <cpl_vsi.h>
#include <gdal_frmts.h>
#include <gdal_priv.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>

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

Palette Palette::kelvin(double threshold_k) {
  return blended("K",
                 {{threshold_k - 30, {250, 240, 90}},
                  {threshold_k - 15, {225, 95, 70}},
                  {threshold_k, {85, 30, 140}},
                  {threshold_k, {250, 250, 250}},
                  {threshold_k + 80, {70, 70, 70}}},
                 110);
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

std::string Palette::picture(std::span<const float> values, const Shape& shape) const {
  GDALColorTable table;
  for (size_t index = 0; index <= colours.size(); ++index) {
    const auto [red, green, blue] = index < colours.size() ? colours[index] : kMissingColour;
    const GDALColorEntry entry{red, green, blue, 255};
    table.SetColorEntry(static_cast<int>(index), &entry);
  }
  const auto steps = static_cast<float>(colours.size());
  const auto scale = static_cast<float>(steps / (high - low));
  std::vector<uint8_t> indices(values.size());
  std::ranges::transform(values, indices.begin(), [&, first = static_cast<float>(low)](float value) {
    return static_cast<uint8_t>(
        std::isnan(value) ? steps : std::clamp(std::ceil((value - first) * scale) - 1, 0.0F, steps - 1));
  });
  return png_address(std::move(indices), shape, table);
}

}  // namespace dart
