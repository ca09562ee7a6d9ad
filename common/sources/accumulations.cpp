#include "common/sources/accumulations.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "common/core/error.h"
#include "common/sources/units.h"

namespace dart {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestInterval = 24h;

/// The maps that may add up to each other: one variable of one run and member, in order of time.
using Series = std::vector<Candidate*>;

std::vector<Series> series_of(std::vector<Candidate>& totals) {
  std::ranges::stable_sort(totals, {}, [](const Candidate& total) { return total.key.time; });
  std::map<std::tuple<std::optional<Time>, std::optional<int>, bool, std::string>, Series> all;
  for (Candidate& total : totals)
    all[{total.key.run, total.key.member, total.key.preliminary, total.source->variable}].push_back(&total);
  return all | std::views::values | std::ranges::to<std::vector>();
}

double hours_in(std::chrono::seconds length) {
  return std::chrono::duration<double, std::ratio<3600>>(length).count();
}

/// All that fell in its period, in the quantity's units.
Array amount_of(const Term& term, const Field& field) {
  Array map = field.read();
  settle_units(term, *field.source, map.values);
  if (!field.key.period || !is_total(term) || !is_rate_of_rain(field.source->units)) return map;
  for (float& value : map.values) value *= static_cast<float>(hours_in(field.key.period->length()));
  return map;
}

void refuse(Candidate& total, const std::string& fault) {
  total.rank[0] = INT64_MAX;  // any other variable serves first
  total.read = [fault, source = total.source]() -> Array {
    throw InputError("{}: '{}' {}", source->origin, source->variable, fault);
  };
}

/// How maps change from step to step, summed over their nodes.
struct Trend {
  int steps = 0;
  int rising_steps = 0;
  double rise = 0;
  double fall = 0;
  bool is_dry = true;

  /// Packing makes a total fall a little.
  [[nodiscard]] bool only_grows() const { return fall < 0.02 * rise; }
};

Trend trend_of(const Term& term, const std::vector<Series>& all) {
  constexpr int kEnoughMaps = 48;
  Trend trend;
  for (int maps = 0; const Series& series : all) {
    Array before;
    for (const Candidate* total : series) {
      if (++maps > kEnoughMaps && !trend.is_dry) return trend;
      Array map = amount_of(term, *total);
      if (is_all_missing(map.values)) continue;
      trend.is_dry &= std::ranges::none_of(map.values, [](float value) { return std::abs(value) > 0; });
      const double rise = trend.rise;
      for (size_t node = 0; before.shape == map.shape && node < map.values.size(); ++node) {
        const double change = std::abs(map.values[node]) - std::abs(before.values[node]);
        trend.rise += std::fmax(change, 0);
        trend.fall += std::fmax(-change, 0);
      }
      trend.steps += before.shape == map.shape ? 1 : 0;
      trend.rising_steps += trend.rise > rise ? 1 : 0;
      before = std::move(map);
    }
  }
  return trend;
}

/// Whether it grows over more steps than rain that sets in would explain.
bool keeps_growing(const Term& term, const std::vector<Series>& all) {
  const Trend trend = trend_of(term, all);
  return trend.only_grows() && trend.rising_steps >= std::max(3, trend.steps / 2);
}

/// The parts that lie within one period of the clock each. A total at midnight ends its day.
std::vector<Series> split_every(std::chrono::hours period, const std::vector<Series>& all) {
  const auto number_of = [&](const Candidate* total) {
    return std::ceil(hours_in(total->key.time->time_since_epoch()) / hours_in(period));
  };
  const auto are_together = [&](const Candidate* one, const Candidate* next) {
    return number_of(one) == number_of(next);
  };
  std::vector<Series> parts;
  for (const Series& series : all) {
    for (const auto part : std::views::chunk_by(series, are_together)) {
      if (part.size() > 1) parts.emplace_back(std::from_range, part);
    }
  }
  return parts;
}

/// NCEP's rain fills buckets of several hours. CDO spells the name out.
bool is_from_ncep(const FieldSource& source) {
  return source.producer.contains("NCEP") || source.producer.contains("Environmental Prediction") ||
         source.variable == "apcp" || source.variable == "acpcp";
}

/// Why totals with neither bounds nor a run cannot be hours, as ERA5's are. Empty if they can.
std::string doubt_of_hours(const Term& term, const std::vector<Series>& all) {
  if (keeps_growing(term, all))
    return "only ever grows, so it is an accumulation with no start; add time bounds, or the run's time";
  if (all.empty() || !is_total(term)) return "";
  // ERA5-Land's totals count from midnight.
  const std::chrono::hours period = is_from_ncep(*all.front().front()->source) ? 6h : 24h;
  if (keeps_growing(term, split_every(period, all))) {
    return fmt::format(
        "grows and starts again every {} h, so it is no hour's rain; give the GRIB file, or add time bounds",
        period.count());
  }
  const auto is_unknown = [](const Series& series) {
    const auto are_hours = [](const Candidate* one, const Candidate* next) {
      return *next->key.time - *one->key.time == 1h;
    };
    return !series.front()->key.run && is_from_ncep(*series.front()->source) &&
           std::ranges::adjacent_find(series, are_hours) == series.end();
  };
  return std::ranges::any_of(all, is_unknown)
             ? "is an accumulation over an unknown time; give the GRIB file, or add time bounds"
             : "";
}

enum class Span : char { kHour, kSinceStart, kUnknown };

/// cfgrib and GRIB 1 drop the periods of totals, so the values and the steps must tell.
Span span_of_forecasts(const Term& term, const std::vector<Series>& all) {
  std::set<Time> runs;
  std::set<std::chrono::seconds> leads;
  for (const Series& series : all) {
    runs.insert(*series.front()->key.run);
    for (const Candidate* total : series) leads.insert(*total->key.time - *total->key.run);
  }
  const auto last = *leads.rbegin();
  const bool has_buckets = is_from_ncep(*all.front().front()->source);
  // ERA5's come from runs at 06 and 18 UTC, of 18 hours at most.
  const bool is_like_era5 =
      !has_buckets && *leads.begin() > 0h && last <= 18h &&
      std::ranges::all_of(runs, [](Time run) { return run.time_since_epoch() % 12h == 6h; });
  if (is_like_era5 && runs.size() > 1) return Span::kHour;
  const Trend trend = trend_of(term, all);
  // ERA5's hours of sunshine grow too, all through a morning.
  if (is_like_era5 && trend.only_grows() && !is_total(term)) return Span::kUnknown;
  if (trend.only_grows() || trend.is_dry || (last <= 6h && trend.steps == 0 && !is_like_era5))
    return Span::kSinceStart;
  const bool is_hourly = !has_buckets && leads.contains(last - 1h);
  return trend.fall > 0 && (is_like_era5 || is_hourly) ? Span::kHour : Span::kUnknown;
}

/// Gives periods to the totals that need one and have none, or refuses them.
void settle_periods(const Term& term, const std::vector<Series>& all) {
  std::vector<Series> forecasts;
  std::vector<Series> analyses;
  for (Series series : all) {
    std::erase_if(series, [](const Candidate* total) { return total->key.period.has_value(); });
    if (series.empty()) continue;
    const FieldKey& last = series.back()->key;
    (last.run && last.run != last.time ? forecasts : analyses).push_back(std::move(series));
  }
  const Span span = forecasts.empty() ? Span::kHour : span_of_forecasts(term, forecasts);
  for (Candidate* total : std::views::join(forecasts)) {
    if (span == Span::kSinceStart) total->key.period = {*total->key.run, *total->key.time};
    if (span != Span::kUnknown) continue;
    refuse(*total,
           "is an accumulation with no time bounds, and its values do not show what it covers; give the GRIB "
           "file, or add the bounds");
  }
  const std::string doubt = doubt_of_hours(term, analyses);
  if (doubt.empty()) return;
  for (Candidate* total : std::views::join(analyses)) refuse(*total, doubt);
}

bool is_empty_start(const Candidate& total, const Series& series) {
  if (total.key.period) return total.key.period->length() == 0s;
  if (total.key.run != total.key.time) return false;
  return series.back()->key.time != total.key.time ||
         (total.key.statistic == Statistic::kSum &&
          std::ranges::none_of(total.read().values, [](float value) { return std::abs(value) > 0; }));
}

/// `earlier` is the total from the same start at the step before, if there is one.
Array mean_hour(const Term& term, const Field& total, const std::optional<Field>& earlier, double hours) {
  constexpr float kPackingErrorM = 1e-3;
  Array map = amount_of(term, total);
  const Array before = earlier ? amount_of(term, *earlier) : Array();
  for (size_t node = 0; node < before.values.size(); ++node) {
    float& value = map.values[node] -= before.values[node];
    if (!is_total(term) || !(value < 0)) continue;
    if (-value > kPackingErrorM + 0.02F * before.values[node]) {
      throw InputError(
          "{}: '{}' is marked as an accumulation since {}, but falls by {}; correct its step range",
          total.source->origin, total.source->variable, iso(total.key.period->start), iso(*total.key.time));
    }
    value = 0;
  }
  for (float& value : map.values) value = static_cast<float>(value / hours);
  return map;
}

Candidate hourly_amount(const Term& term, const Candidate& total, const Candidate* earlier) {
  const Period whole = *total.key.period;
  const Period part{earlier != nullptr ? earlier->key.period->end : whole.start, whole.end};
  const double hours = hours_in(part.length());
  Candidate amount = total;
  amount.key.period = part;
  amount.rank = {total.rank[0], part.length().count(), whole.length().count()};
  if (whole.length() == 1h) return amount;
  if (hours != 1)
    amount.remark = fmt::format("derived as the mean hour of an accumulation over {:g} h", hours);
  if (earlier != nullptr) amount.earlier_file = earlier->source->file;
  if (is_total(term)) {
    FieldSource settled = *total.source;
    settled.units = find_quantity(term.quantity)->units;
    amount.source = std::make_shared<const FieldSource>(std::move(settled));
  }
  amount.read = [term, hours, later = Field(total),
                 before = earlier != nullptr ? std::optional<Field>(*earlier) : std::nullopt] {
    return mean_hour(term, later, before, hours);
  };
  if (part.length() > kLongestInterval) {
    refuse(amount,
           fmt::format("is an accumulation over the {:g} h to {}, too long to stand for an hour; add the "
                       "steps before it",
                       hours, iso(part.end)));
  }
  return amount;
}

}  // namespace

bool accumulates(const Term& term, const FieldSource& source, const FieldKey& key) {
  if (!is_total(term)) return find_quantity(term.quantity) == nullptr && key.statistic == Statistic::kSum;
  if (key.statistic == Statistic::kOther) return false;
  return is_rate_of_rain(source.units) ? key.period.has_value() : key.statistic != Statistic::kMean;
}

std::vector<Candidate> hourly_amounts(const Term& term, std::vector<Candidate> totals) {
  const std::vector<Series> all = series_of(totals);
  settle_periods(term, all);
  std::vector<Candidate> amounts;
  for (const Series& series : all) {
    std::map<Time, std::map<Time, const Candidate*>> by_start;  // then by end
    for (const Candidate* total : series) {
      if (is_empty_start(*total, series)) continue;
      if (!total->key.period) {
        amounts.push_back(*total);
        continue;
      }
      auto& ends = by_start[total->key.period->start];
      const auto own = ends.insert_or_assign(total->key.period->end, total).first;
      const Candidate* earlier = own == ends.begin() ? nullptr : std::prev(own)->second;
      const bool fits = earlier != nullptr && earlier->source->cut->grid == total->source->cut->grid;
      amounts.push_back(hourly_amount(term, *total, fits ? earlier : nullptr));
    }
  }
  return amounts;
}

}  // namespace dart
