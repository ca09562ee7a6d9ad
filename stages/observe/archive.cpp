#include "stages/observe/archive.h"

#include <algorithm>

#include "common/core/log.h"
#include "common/core/text.h"
#include "common/stage/ownership.h"

namespace dart {
namespace {

bool is_unfinished_download(const fs::path& file) {
  return file.extension() == ".part" || file.extension() == ".crdownload" || file.extension() == ".tmp";
}

/// Months and years count as equally long.
int nominal_minutes(const Period& period) {
  constexpr int kDay = 1440;
  const auto minutes = static_cast<int>(period.length() / std::chrono::minutes{1});
  if (minutes >= 28 * kDay && minutes <= 31 * kDay) return 30 * kDay;
  return minutes == 366 * kDay ? 365 * kDay : minutes;
}

std::string listed(const std::set<std::string>& names) {
  return excerpt(fmt::format("{}", fmt::join(names, ", ")), 400);
}

void fill_gaps(Scene& scene, const Array& other, const std::vector<fs::path>& files) {
  float size = 0;
  for (const float value : other.values) size = std::fmax(size, std::abs(value));
  constexpr double kPacking = 2e-4;  // of the largest value
  if (const double gap = largest_difference(scene.map.values, other.values); gap > kPacking * size) {
    throw InputError("{} {} about {}, by up to {}; keep one", fmt::join(files, " and "),
                     files.size() > 1 ? "disagree" : "has several maps that disagree", iso(scene.time),
                     scene.quantity.amount(gap));
  }
  for (size_t pixel = 0; pixel < other.values.size(); ++pixel) {
    if (std::isnan(scene.map.values[pixel])) scene.map.values[pixel] = other.values[pixel];
  }
}

}  // namespace

Archive::Archive(ObservationSettings settings, const fs::path& workdir, const Grid& grid, int threads)
    : settings_(std::move(settings)), reader_(grid), variable_(settings_.variable), most_open_(threads + 1) {
  if (settings_.path.empty())
    throw InputError("observations.path is not set; name a file, a folder or a pattern");
  std::vector<fs::path> files = find_sources(workdir, settings_.path, "observations.path");
  std::erase_if(files, is_unfinished_download);
  std::vector<Listing> listings = list(files, threads);
  if (listings.empty() && variable_.empty() && others_.size() == 1) {
    variable_ = *others_.begin();
    listings = list(files, threads);
  }
  if (listings.empty()) {
    if (others_.empty()) throw InputError("observations.path has no maps in NetCDF, HDF5, GRIB or GeoTIFF");
    throw InputError(
        "observations.path has {}; name one of these in observations.variable: {}",
        variable_.empty() ? "several variables" : fmt::format("no variable '{}'", excerpt(variable_)),
        listed(others_));
  }
  settle_quantity(listings);
  for (const Listing& listing : listings) {
    refuse_unbounded_totals(listing.source, listing.keys);
    for (const FieldKey& key : listing.keys) {
      if (period_minutes_ == 0 && period_of(key) != 0)
        std::tie(period_minutes_, period_origin_) = std::pair(period_of(key), listing.source.origin);
      check_period(key, listing.source);
      Slot& slot = slots_.try_emplace(*key.time, Slot{*key.time, {}, key.period, listing.is_dated_by_day})
                       .first->second;
      if (!std::ranges::contains(slot.files, listing.source.file)) slot.files.push_back(listing.source.file);
    }
  }
}

std::vector<Listing> Archive::list(const std::vector<fs::path>& files, int threads) {
  std::vector<Listing> listings = list_files(
      files,
      [&](const fs::path& file) { return find_maps(reader_, file, variable_, settings_.quantity.name); },
      threads);
  std::set<std::string> passed_over;
  for (Listing& listing : listings) {
    if (!listing.others.empty()) passed_over.insert(listing.source.file.filename());
    others_.merge(listing.others);
  }
  std::erase_if(listings, [](const Listing& listing) { return listing.keys.empty(); });
  if (!listings.empty() && !passed_over.empty())
    warn("these files have no variable for the quantity, and are passed over: {}", listed(passed_over));
  return listings;
}

void Archive::settle_quantity(const std::vector<Listing>& listings) {
  const QuantitySettings& stated = settings_.quantity;
  std::map<std::string, const FieldSource*> by_units;
  const FieldSource* first = nullptr;
  for (const Listing& listing : listings) {
    if (listing.source.variable.empty()) continue;  // not opened
    const std::string units = units_of(listing.source, stated);
    by_units.try_emplace(plain_units(units), &listing.source);
    if (first == nullptr) first = &listing.source;
  }
  const std::string units = units_of(*first, stated);
  if (units.empty() && stated.name.empty()) {
    throw InputError(
        "{} does not give the units of '{}'; set observations.quantity, like {{name: rain, units: mm}}",
        first->origin, first->variable);
  }
  quantity_ = stated_target(stated, units);
  units_origin_ = stated.units.empty() ? first->origin : "observations.quantity.units asks for";
  for (const auto& [name, source] : by_units) std::ignore = conversion_of(*source);
  if (by_units.size() > 1 && stated.units.empty())
    warn("the files' units differ, so all go to {}, as in {}; observations.quantity.units chooses others",
         quantity_.units, first->origin);
}

/// 0 where it does not matter: a rate means the same over any period.
int Archive::period_of(const FieldKey& key) const {
  const bool matters =
      key.period && !quantity_.is_tbb() && (!quantity_.is_rain() || is_depth(quantity_.units));
  return matters ? nominal_minutes(*key.period) : 0;
}

void Archive::check_period(const FieldKey& key, const FieldSource& source) const {
  // A scene states the period of a total, but any other rain or image passes for the weather of its time.
  const bool is_total = quantity_.is_rain() && is_depth(quantity_.units) && key.statistic != Statistic::kMean;
  if (spans_days(key) && (quantity_.is_tbb() || quantity_.is_rain()) && !is_total) {
    throw InputError("{}: its map of {} is {}, not the weather of one time or day; give single times",
                     source.origin, iso(*key.time), describe_statistic(source, key));
  }
  const int minutes = period_of(key);
  if (minutes == 0 || period_minutes_ == 0 || minutes == period_minutes_) return;
  throw InputError(
      "{} covers {:g} h at {}, and {} covers {:g} h. Totals over different periods cannot be mixed; keep one "
      "kind",
      source.origin, minutes / 60.0, iso(*key.time), period_origin_, period_minutes_ / 60.0);
}

Conversion Archive::conversion_of(const FieldSource& source) const {
  return {units_of(source, settings_.quantity), quantity_, source, units_origin_};
}

/// A file of a series is seen here for the first time.
std::shared_ptr<const Archive::OpenFile> Archive::scan(const fs::path& file) const {
  auto opened = std::make_shared<OpenFile>();
  for (Field& field : find_maps(reader_, file, variable_, settings_.quantity.name).fields) {
    const Time time = *field.key.time;
    if (!slots_.contains(time) || !std::ranges::contains(slots_.at(time).files, file)) {
      throw InputError(
          "{} holds {}, which does not fit its name as in the other files; rename it, or get it again", file,
          iso(time));
    }
    check_period(field.key, *field.source);
    opened->fields.emplace(time, std::move(field));
  }
  if (opened->fields.empty())
    throw InputError("{} lacks the variable of the other files; get it again, or leave it out", file);
  return opened;
}

std::shared_ptr<const Archive::OpenFile> Archive::open(const fs::path& file) const {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(open_, file, [](const auto& entry) { return entry.first; });
  if (found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
  } else {
    // Deferred: the first thread to want the file scans it, outside the lock, and the others wait.
    open_.emplace_front(file, std::async(std::launch::deferred, [this, file] { return scan(file); }));
    if (open_.size() > most_open_) open_.pop_back();
  }
  const auto opened = open_.front().second;
  lock.unlock();
  return opened.get();
}

std::optional<Scene> Archive::read(const Slot& slot, Time event) const {
  std::optional<Scene> scene;
  for (const fs::path& file : slot.files) {
    const std::shared_ptr<const OpenFile> opened = open(file);
    const auto [first, end] = opened->fields.equal_range(slot.time);
    for (const auto& [time, field] : std::ranges::subrange(first, end)) {
      const FieldSource& source = *field.source;
      Array map = field.read();
      conversion_of(source).apply(map.values, source);
      map = reader_.on_grid(map, *source.cut);
      if (is_all_missing(map.values) &&
          is_all_missing(reader_.on_grid(Array(source.cut->grid.shape(), 1), *source.cut).values))
        continue;
      if (scene) {
        fill_gaps(*scene, map, slot.files);
      } else {
        scene = {reader_.grid(), event, 0, "", source.comment, std::move(map), quantity_, period_minutes_};
        scene->satellite_longitude =
            source.satellite_longitude ? source.satellite_longitude : source.cut->satellite_longitude;
        scene->producer = source.producer;
      }
    }
  }
  return scene;
}

std::string Archive::describe() const {
  if (slots_.size() == 1) return "only " + iso(slots_.begin()->first);
  return fmt::format("{} times: {}, {} and on to {}", slots_.size(), iso(slots_.begin()->first),
                     iso(std::next(slots_.begin())->first), iso(slots_.rbegin()->first));
}

}  // namespace dart
