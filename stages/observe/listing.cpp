#include "stages/observe/listing.h"

#include <algorithm>

#include "common/core/parallel.h"

namespace dart {
namespace {

constexpr size_t kShortestSeries = 16;

/// Indices of files, by the time in their names.
using Series = std::multimap<Time, size_t>;

std::vector<Series> find_series(const std::vector<fs::path>& files) {
  std::map<std::string, Series> by_pattern;
  for (size_t index = 0; index < files.size(); ++index) {
    std::string name = files[index].filename();
    const auto named = time_in_name(name);
    std::ranges::replace_if(name, [](char letter) { return letter >= '0' && letter <= '9'; }, '0');
    if (named) by_pattern[name].emplace(named->time, index);
  }
  std::vector<Series> all;
  for (auto& [pattern, series] : by_pattern) {
    // A time that comes again is that of a run, or of several tiles.
    const bool repeats = std::ranges::adjacent_find(series, {}, &Series::value_type::first) != series.end();
    if (series.size() >= kShortestSeries && !repeats) all.push_back(std::move(series));
  }
  return all;
}

std::vector<FieldKey> shifted(std::vector<FieldKey> keys, std::chrono::seconds shift) {
  for (FieldKey& key : keys) {
    *key.time += shift;
    if (key.run) *key.run += shift;
    if (key.period) key.period = {key.period->start + shift, key.period->end + shift};
  }
  return keys;
}

/// Files of more than a day are left out, since months differ in length.
bool are_alike(const Listing& first, Time first_named, const Listing& last, Time last_named) {
  const auto is_alike = [&](const FieldKey& one, const FieldKey& other) {
    return one.time == other.time && one.period == other.period &&
           abs(*one.time - last_named) <= std::chrono::days{1} &&
           (!one.period || one.period->length() <= std::chrono::days{1});
  };
  return !first.keys.empty() && first.source.units == last.source.units &&
         std::ranges::equal(shifted(first.keys, last_named - first_named), last.keys, is_alike);
}

}  // namespace

std::vector<Listing> list_files(const std::vector<fs::path>& files,
                                const std::function<FileMaps(const fs::path&)>& open, int threads) {
  std::vector<Listing> listings(files.size());
  const auto list = [&](size_t index) {
    if (!listings[index].source.file.empty()) return;
    FileMaps maps = open(files[index]);
    Listing& listing =
        listings[index] = {.source = {.file = files[index]}, .is_dated_by_day = maps.is_dated_by_day};
    for (const Field& field : maps.fields) listing.keys.push_back(field.key);
    if (maps.fields.empty()) {
      listing.others = std::move(maps.others);
      return;
    }
    const FieldSource& source = *maps.fields.front().source;
    listing.source = {source.file, source.origin, source.variable, "", source.units};
    listing.source.statistic_origin = source.statistic_origin;
  };
  for (const Series& series : find_series(files)) {
    const std::array ends{*series.begin(), *series.rbegin()};
    parallel_for(ends.size(), threads, [&](size_t end) { list(ends.at(end).second); });
    const Listing& first = listings[ends[0].second];
    if (!are_alike(first, ends[0].first, listings[ends[1].second], ends[1].first)) continue;
    for (const auto& [time, index] : series) {
      if (listings[index].source.file.empty())
        listings[index] = {
            {files[index], files[index]}, shifted(first.keys, time - ends[0].first), first.is_dated_by_day};
    }
  }
  parallel_for(files.size(), threads, list);
  return listings;
}

}  // namespace dart
