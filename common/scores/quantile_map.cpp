#include "common/scores/quantile_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "common/arrays/array.h"
#include "common/core/csv.h"
#include "common/core/error.h"
#include "common/core/text.h"
#include "common/core/vectorised.h"

namespace dart {
namespace {

constexpr float kTopK = 512;
constexpr float kForecastBinsPerK = 256;  // fine, since a weak model's values span only a few kelvin
constexpr float kObservedBinsPerK = 16;
constexpr size_t kCells = 16384;

/// Bin j holds (j - 1, j] / bins_per_k, so that a count up to a bin is a count of events.
int bin_of(float kelvin, float bins_per_k) {
  const float warm_enough = kelvin > 1 ? kelvin : 1;
  return static_cast<int>(std::ceil((warm_enough < kTopK ? warm_enough : kTopK) * bins_per_k));
}

}  // namespace

PairedHistograms::PairedHistograms()
    : forecast(bin_of(kTopK, kForecastBinsPerK) + 1), observed(bin_of(kTopK, kObservedBinsPerK) + 1) {}

DART_VECTORISED void PairedHistograms::add(std::span<const float> forecast_k,
                                           std::span<const float> observed_k) {
  // The bins first, in a loop that vectorises. Missing pairs go to bin 0, which is then emptied.
  std::array<int, 1024> forecast_bins;
  std::array<int, 1024> observed_bins;
  for (size_t first = 0, count = 0; first < forecast_k.size(); first += count) {
    const size_t pixel = first % observed_k.size();
    count = std::min(forecast_bins.size(), observed_k.size() - pixel);
    for (size_t index = 0; index < count; ++index) {
      const float predicted = forecast_k[first + index];
      const float actual = observed_k[pixel + index];
      const bool missing = std::isunordered(predicted, actual);
      forecast_bins[index] = missing ? 0 : bin_of(predicted, kForecastBinsPerK);
      observed_bins[index] = missing ? 0 : bin_of(actual, kObservedBinsPerK);
    }
    for (size_t index = 0; index < count; ++index) {
      ++forecast[forecast_bins[index]];
      ++observed[observed_bins[index]];
    }
  }
  forecast[0] = observed[0] = 0;
}

void PairedHistograms::merge(const PairedHistograms& other) {
  std::ranges::transform(forecast, other.forecast, forecast.begin(), std::plus());
  std::ranges::transform(observed, other.observed, observed.begin(), std::plus());
}

QuantileMap::QuantileMap(const PairedHistograms& histograms) {
  const auto& [forecast, observed] = histograms;
  size_t bin = 0;
  int64_t before_bin = 0;
  int64_t events = 0;
  for (size_t level = 0; level < observed.size(); ++level) {
    events += observed[level];
    // A knot on each side of every level that was observed.
    if (observed[level] == 0 && (level + 1 == observed.size() || observed[level + 1] == 0)) continue;
    while (forecast[bin] == 0 || before_bin + forecast[bin] < events) before_bin += forecast[bin++];
    const double into_bin = static_cast<double>(events - before_bin) / static_cast<double>(forecast[bin]);
    from_.push_back(static_cast<float>((static_cast<double>(bin) - 1 + into_bin) / kForecastBinsPerK));
    to_.push_back(static_cast<float>(level) / kObservedBinsPerK);
  }
  if (from_.empty()) throw InputError("no validation pixel has a value, so nothing can be calibrated");
  index_knots();
}

QuantileMap::QuantileMap(const fs::path& csv) {
  for (const CsvRow& row : read_csv(csv, {"forecast_k", "calibrated_k"})) {
    from_.push_back(static_cast<float>(parse_number(row.at("forecast_k")).value_or(-1)));
    to_.push_back(static_cast<float>(parse_number(row.at("calibrated_k")).value_or(-1)));
  }
  if (from_.empty() || !std::ranges::is_sorted(from_) || !std::ranges::is_sorted(to_) ||
      from_.back() > kTopK) {
    throw InputError("{} is not a monotone map; rerun dart-calibrate", csv);
  }
  index_knots();
}

size_t QuantileMap::cell_of(float forecast_k) const {
  return static_cast<size_t>((forecast_k - from_.front()) * cells_per_kelvin_);
}

void QuantileMap::index_knots() {
  cells_per_kelvin_ = kCells / std::max(from_.back() - from_.front(), 1.0F);
  for (uint32_t knot = 0; knot < from_.size(); ++knot) first_knot_.resize(cell_of(from_[knot]) + 1, knot);
}

std::vector<float> QuantileMap::apply(std::span<const float> forecast_k) const {
  std::vector<float> mapped(forecast_k.size(), kMissing);
  for (size_t pixel = 0; pixel < mapped.size(); ++pixel) {
    const float value = forecast_k[pixel];
    if (value <= from_.front()) {
      mapped[pixel] = to_.front();
    } else if (value > from_.back()) {
      mapped[pixel] = to_.back();
    } else if (!std::isnan(value)) {
      size_t knot = first_knot_[cell_of(value)];
      while (from_[knot] < value) ++knot;
      const float short_of = (from_[knot] - value) / (from_[knot] - from_[knot - 1]);
      mapped[pixel] = to_[knot] - short_of * (to_[knot] - to_[knot - 1]);
    }
  }
  return mapped;
}

std::string QuantileMap::csv() const {
  CsvWriter table({"forecast_k", "calibrated_k"});
  for (size_t knot = 0; knot < from_.size(); ++knot)
    table.add({fmt::to_string(from_[knot]), fmt::to_string(to_[knot])});
  return table.text();
}

}  // namespace dart
