#pragma once

#include <future>
#include <list>

#include "common/fields/gridded_artifacts.h"
#include "stages/observe/conversion.h"
#include "stages/observe/listing.h"

namespace dart {

/// The files of observations.path, by time. It remembers only their times, and keeps the last few open.
class Archive {
 public:
  /// The maps of one time.
  struct Slot {
    Time time;
    std::vector<fs::path> files;
    std::optional<Period> period;
    bool is_dated_by_day = false;
  };

  /// Throws if the files do not hold one quantity.
  Archive(ObservationSettings settings, const fs::path& workdir, const Grid& grid, int threads);

  [[nodiscard]] const Target& quantity() const { return quantity_; }
  [[nodiscard]] const std::string& variable() const { return variable_; }
  [[nodiscard]] const std::map<Time, Slot>& slots() const { return slots_; }

  /// Of each total, where the files say; else 0.
  [[nodiscard]] int period_minutes() const { return period_minutes_; }

  /// Nothing if its files have no map that reaches the region. They fill each other's gaps, and must agree
  /// elsewhere.
  [[nodiscard]] std::optional<Scene> read(const Slot& slot, Time event) const;

  /// The span of times, for a message.
  [[nodiscard]] std::string describe() const;

 private:
  struct OpenFile {
    std::multimap<Time, Field> fields;
  };

  [[nodiscard]] std::vector<Listing> list(const std::vector<fs::path>& files, int threads);
  void settle_quantity(const std::vector<Listing>& listings);
  [[nodiscard]] int period_of(const FieldKey& key) const;
  void check_period(const FieldKey& key, const FieldSource& source) const;
  [[nodiscard]] std::shared_ptr<const OpenFile> scan(const fs::path& file) const;
  [[nodiscard]] std::shared_ptr<const OpenFile> open(const fs::path& file) const;
  [[nodiscard]] Conversion conversion_of(const FieldSource& source) const;

  ObservationSettings settings_;
  RasterReader reader_;
  std::string variable_;
  std::set<std::string> others_;
  Target quantity_;
  std::string units_origin_;
  int period_minutes_ = 0;
  std::string period_origin_;
  std::map<Time, Slot> slots_;

  size_t most_open_;
  mutable std::mutex mutex_;
  mutable std::list<std::pair<fs::path, std::shared_future<std::shared_ptr<const OpenFile>>>> open_;
};

}  // namespace dart
