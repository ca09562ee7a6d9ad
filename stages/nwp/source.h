#pragma once

#include <memory>

#include "common/sources/field_index.h"
#include "common/stage/job.h"

namespace dart {

constexpr std::chrono::hours kBetweenRuns{6};

/// Where a run's fields come from.
class Source {
 public:
  /// The fields of one step, which last as long as this does.
  struct Fields {
    FieldIndex near;  ///< for the predictors
    FieldIndex wide;  ///< for the gate; empty without one, and for all but the first member
    std::shared_ptr<const TemporaryFolder> keep;
  };

  virtual ~Source() = default;

  [[nodiscard]] virtual Time start() const = 0;
  [[nodiscard]] virtual std::vector<Time> times() const = 0;

  /// Whether the fields name no run.
  [[nodiscard]] virtual bool has_analyses() const { return false; }

  /// The centre and model that the fields name; empty for a service, and where they name none.
  [[nodiscard]] virtual std::string producer() const { return ""; }

  /// The files that a step's fields are read from; none for a service.
  [[nodiscard]] virtual std::vector<fs::path> files(Time time) const = 0;

  /// Hands over each member's fields in turn, the control first. Safe from any thread.
  virtual void each_member(Time time, Outputs& out, const std::function<void(const Fields&)>& use) const = 0;
};

/// What is asked of a source.
struct Order {
  std::optional<Time> start;  ///< nothing for the latest
  Wanted near;
  std::optional<Wanted> wide;
  std::optional<std::chrono::seconds> time_of_day;  ///< at which the latest run should start

  /// Whether it is the day's last run that starts by then.
  [[nodiscard]] bool suits_time_of_day(Time run) const {
    return !time_of_day ||
           run.time_since_epoch() % std::chrono::days{1} == *time_of_day - *time_of_day % kBetweenRuns;
  }
};

/// The files of `forecast.source: files` or `era5`.
std::vector<fs::path> forecast_files(const Study& study);

std::unique_ptr<Source> open_files(const Study& study, const Order& order);
std::unique_ptr<Source> open_ecmwf(const Study& study, const Order& order);

}  // namespace dart
