#include "stages/report/maps.h"

#include <cpl_string.h>
#include <cpl_vsi.h>
#include <gdal_frmts.h>
#include <gdal_priv.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "common/core/error.h"

namespace dart {
namespace {

constexpr GDALColorEntry kMissingColour{226, 205, 170, 255};

std::string png_address(std::vector<uint8_t> colours, const Shape& shape, GDALColorTable& palette) {
  GDALRegister_MEM();
  GDALRegister_PNG();
  const auto rows = static_cast<int>(shape[0]);
  const auto columns = static_cast<int>(shape[1]);
  const GDALDatasetUniquePtr image(
      GetGDALDriverManager()->GetDriverByName("MEM")->Create("", columns, rows, 1, GDT_Byte, nullptr));
  GDALRasterBand* band = image->GetRasterBand(1);
  band->SetColorTable(&palette);
  const char* file = "/vsimem/map.png";
  if (band->RasterIO(GF_Write, 0, 0, columns, rows, colours.data(), columns, rows, GDT_Byte, 0, 0) !=
          CE_None ||
      !GDALDatasetUniquePtr(GetGDALDriverManager()->GetDriverByName("PNG")->CreateCopy(
          file, image.get(), 0, nullptr, nullptr, nullptr))) {
    throw Error("cannot draw a map: {}", CPLGetLastErrorMsg());
  }
  vsi_l_offset size = 0;
  const std::unique_ptr<GByte, decltype(&VSIFree)> png(VSIGetMemFileBuffer(file, &size, 1), VSIFree);
  const std::unique_ptr<char, decltype(&VSIFree)> text(CPLBase64Encode(static_cast<int>(size), png.get()),
                                                       VSIFree);
  return std::string("data:image/png;base64,") + text.get();
}

}  // namespace

std::string kelvin_map(std::span<const float> kelvin, const Shape& shape, double threshold_k) {
  // One entry a kelvin. Lightness falls evenly through the colours, so they read without hue too.
  constexpr int kThreshold = kColourSpanK;
  constexpr int kWarmest = kThreshold + static_cast<int>(kGreySpanK);
  GDALColorTable palette;
  const auto ramp = [&](int first, GDALColorEntry from, int last, GDALColorEntry to) {
    palette.CreateColorRamp(first, &from, last, &to);
  };
  ramp(0, {250, 240, 90, 255}, kThreshold / 2, {225, 95, 70, 255});
  ramp(kThreshold / 2, {225, 95, 70, 255}, kThreshold, {85, 30, 140, 255});
  ramp(kThreshold + 1, {245, 245, 245, 255}, kWarmest, {60, 60, 60, 255});
  palette.SetColorEntry(kWarmest + 1, &kMissingColour);

  std::vector<uint8_t> colours(kelvin.size());
  std::ranges::transform(kelvin, colours.begin(), [&](float value) {
    return static_cast<uint8_t>(
        std::isnan(value) ? kWarmest + 1
                          : std::clamp<double>(std::ceil(value - threshold_k) + kThreshold, 0, kWarmest));
  });
  return png_address(std::move(colours), shape, palette);
}

std::string kelvin_scale(double threshold_k) {
  std::vector<float> kelvin;
  for (int step = 1; step <= kColourSpanK + kGreySpanK; ++step)
    kelvin.push_back(static_cast<float>(threshold_k - kColourSpanK + step - 0.5));
  return kelvin_map(kelvin, {1, kelvin.size()}, threshold_k);
}

std::string outcome_map(std::span<const float> forecast, const Array& observed, double threshold_k) {
  // Neither, false alarm, miss and hit: Okabe and Ito's colours, which colour-blind readers can tell apart.
  GDALColorTable palette;
  for (const GDALColorEntry& colour : {GDALColorEntry{245, 245, 245, 255},
                                       {86, 180, 233, 255},
                                       {213, 94, 0, 255},
                                       {25, 25, 25, 255},
                                       kMissingColour}) {
    palette.SetColorEntry(palette.GetColorEntryCount(), &colour);
  }
  const auto limit = static_cast<float>(threshold_k);
  std::vector<uint8_t> colours(forecast.size());
  std::ranges::transform(forecast, observed.values, colours.begin(), [&](float predicted, float actual) {
    if (std::isunordered(predicted, actual)) return 4;
    return (predicted <= limit ? 1 : 0) + (actual <= limit ? 2 : 0);
  });
  return png_address(std::move(colours), observed.shape, palette);
}

}  // namespace dart
