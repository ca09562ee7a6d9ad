#include "common/scores/quantile_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "common/core/csv.h"
#include "common/core/error.h"
#include "common/core/text.h"
#include "common/core/vectorised.h"

namespace dart {
namespace {

constexpr int kForecastBins = 131072;  // fine, since a weak model's values span little
constexpr int kObservedBins = 8192;
constexpr size_t kCells = 16384;

/// Bins 1 to `count` hold equal steps from `low` to `high`, each with its upper end. The next holds `high`
/// itself and all above, and bin 0 the missing.
DART_VECTORISED std::vector<int> bins_of(std::span<const float> values, float low, float high, int count) {
  const auto last = static_cast<float>(count);
  const float per_unit = last / (high - low);
  std::vector<int> bins(values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    const float step = std::ceil((values[index] - low) * per_unit);
    const float first_or_later = step > 1 ? step : 1;
    const auto bin = static_cast<int>(first_or_later < last ? first_or_later : last);
    bins[index] = values[index] >= high ? count + 1 : (values[index] < high ? bin : 0);
  }
  return bins;
}

}  // namespace

PairedHistograms::PairedHistograms(Target target, const Range& usual)
    : target_(std::move(target)), forecast_(kForecastBins + 2), observed_(kObservedBins + 2) {
  if (usual.least > usual.most)
    throw InputError("no validation pixel has a value, so nothing can be calibrated");
  const auto transformed = [&](double one, double other) {
    return std::pair<double, double>(std::minmax({target_.transformed(one), target_.transformed(other)}));
  };
  const auto [first, last] = transformed(usual.least, usual.most);
  const auto [least, most] = transformed(target_.least, target_.most);
  const double width = last > first ? last - first : std::abs(last) + 1;
  low_ = static_cast<float>(std::max(first - width, least));
  high_ = static_cast<float>(std::min(last + width, most));
}

void PairedHistograms::add(const Array& forecast, const Array& observed) {
  const std::vector<int> said = bins_of(target_.transformed(forecast).values, low_, high_, kForecastBins);
  const std::vector<int> seen = bins_of(target_.transformed(observed).values, low_, high_, kObservedBins);
  const float sign = target_.sign();
  for (size_t pixel = 0; pixel < seen.size(); ++pixel) {
    if (seen[pixel] == 0) continue;
    ObservedBin& bin = observed_[seen[pixel]];
    for (size_t at = pixel; at < said.size(); at += seen.size()) {
      ++forecast_[said[at]];
      bin.count += said[at] == 0 ? 0 : 1;
    }
    bin.least = std::min(bin.least, sign * observed.values[pixel]);
    bin.most = std::max(bin.most, sign * observed.values[pixel]);
  }
  forecast_[0] = 0;
}

void PairedHistograms::merge(const PairedHistograms& other) {
  std::ranges::transform(forecast_, other.forecast_, forecast_.begin(), std::plus());
  for (auto&& [bin, more] : std::views::zip(observed_, other.observed_))
    bin = {bin.count + more.count, std::min(bin.least, more.least), std::max(bin.most, more.most)};
}

QuantileMap::QuantileMap(const PairedHistograms& histograms) : target_(histograms.target_) {
  const std::vector<int64_t>& forecast = histograms.forecast_;
  Array places;                 // transformed
  std::vector<int64_t> counts;  // of the observations at or below each knot
  size_t bin = 0;
  int64_t before_bin = 0;
  // Where as many forecasts lie below as there are `events`.
  const auto add_knot = [&](int64_t events, float value) {
    while (forecast[bin] == 0 || before_bin + forecast[bin] < events) before_bin += forecast[bin++];
    const double steps = static_cast<double>(bin) - 1 +
                         static_cast<double>(events - before_bin) / static_cast<double>(forecast[bin]);
    places.values.push_back(static_cast<float>(
        std::lerp(double{histograms.low_}, double{histograms.high_}, std::min(steps / kForecastBins, 1.0))));
    to_.push_back(value);
    counts.push_back(events);
  };
  for (int64_t events = 0; const auto& [count, least, most] : histograms.observed_) {
    if (count == 0) continue;
    add_knot(events, least);
    add_knot(events += count, most);
  }
  if (to_.empty()) throw InputError("no validation pixel has a value, so nothing can be calibrated");
  from_ = target_.oriented(target_.physical(std::move(places))).values;
  if (target_.transform != "none") {
    // A heavy tail rests on a day or two, whose record would be given to every later forecast that is as
    // high. So the last half percent of the wet pixels only keeps the offset of the knot before it.
    constexpr double kTailShare = 0.005;
    const auto wet = static_cast<double>(counts.back() - histograms.observed_.back().count);
    const auto first =
        std::ranges::upper_bound(counts, static_cast<int64_t>(kTailShare * wet)) - counts.begin() - 1;
    const float furthest = target_.oriented(target_.physical(Array({1}, -INFINITY))).values[0];
    const float length = std::clamp(to_[first] - furthest, 0.0F, 3 * (from_.back() - from_.front()));
    for (std::vector<float>* knots : {&from_, &to_}) {
      knots->erase(knots->begin(), knots->begin() + first);
      knots->insert(knots->begin(), knots->front() - length);
    }
  }
  index_knots();
}

QuantileMap::QuantileMap(const fs::path& csv, Target target) : target_(std::move(target)) {
  const std::array columns{target_.column("forecast"), target_.column("calibrated")};
  for (const CsvRow& row : read_csv(csv, {columns[0], columns[1]})) {
    from_.push_back(target_.sign() *
                    static_cast<float>(parse_number(row.at(columns[0])).value_or(kUndefined)));
    to_.push_back(target_.sign() * static_cast<float>(parse_number(row.at(columns[1])).value_or(kUndefined)));
  }
  for (std::vector<float>* knots : {&from_, &to_}) {
    if (target_.above) std::ranges::reverse(*knots);
    if (knots->empty() || !all_finite(*knots) || !std::ranges::is_sorted(*knots))
      throw InputError("{} is not a monotone map; rerun dart-calibrate", csv);
  }
  index_knots();
}

size_t QuantileMap::cell_of(float oriented) const {
  return static_cast<size_t>((static_cast<double>(oriented) - from_.front()) * cells_per_unit_);
}

void QuantileMap::index_knots() {
  const double width = static_cast<double>(from_.back()) - from_.front();
  cells_per_unit_ = width > 0 ? kCells / width : 0;
  for (uint32_t knot = 0; knot < from_.size(); ++knot) first_knot_.resize(cell_of(from_[knot]) + 1, knot);
}

std::vector<float> QuantileMap::apply(std::span<const float> forecast) const {
  const float sign = target_.sign();
  std::vector<float> mapped(forecast.size(), kMissing);
  for (size_t pixel = 0; pixel < mapped.size(); ++pixel) {
    const float value = sign * forecast[pixel];
    // The calm end first: a forecast of no rain stays one, even where it rained more often than was forecast.
    if (value >= from_.back()) {
      mapped[pixel] = to_.back();
    } else if (value <= from_.front()) {
      mapped[pixel] = to_.front();
    } else if (!std::isnan(value)) {
      size_t knot = first_knot_[cell_of(value)];
      while (from_[knot] < value) ++knot;
      const float short_of = (from_[knot] - value) / (from_[knot] - from_[knot - 1]);
      mapped[pixel] = std::max(to_[knot] - short_of * (to_[knot] - to_[knot - 1]), to_[knot - 1]);
    }
    mapped[pixel] = sign * mapped[pixel] + 0.0F;
  }
  return mapped;
}

std::string QuantileMap::csv() const {
  CsvWriter table({target_.column("forecast"), target_.column("calibrated")});
  const auto text = [&](float oriented) { return fmt::to_string(target_.sign() * oriented + 0.0F); };
  for (size_t row = 0; row < from_.size(); ++row) {
    const size_t knot = target_.above ? from_.size() - 1 - row : row;
    table.add({text(from_[knot]), text(to_[knot])});
  }
  return table.text();
}

}  // namespace dart
