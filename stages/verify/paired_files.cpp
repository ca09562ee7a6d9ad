#include "stages/verify/paired_files.h"

#include <map>

#include "common/core/error.h"
#include "common/core/log.h"
#include "stages/verify/common_grid.h"

namespace dart {
namespace {

using Scene = ScoredFile::Scene;

/// An image has bounds too, those of its scan.
bool covers_a_period(const ScoredFile& file, const FieldKey& key) {
  return key.period && (key.statistic != Statistic::kNone || spans_days(key) ||
                        plain_units(file.data->attributes.text("units")) != "K");
}

[[noreturn]] void refuse_unlike(const ScoredFile& one, const FieldKey& key, const ScoredFile& other,
                                const std::string& theirs) {
  throw InputError("{} holds {}, and {} {}; give both the same periods and time bounds", one.path,
                   describe_statistic(one.source, key), other.path, theirs);
}

/// A file without bounds cannot hold periods that are longer than the steps between its times.
void check_steps(const ScoredFile& bounded, const ScoredFile& other) {
  const FieldKey& key = bounded.scenes.front().key;
  if (!covers_a_period(bounded, key) || other.scenes.front().key.period) return;
  if (other.scenes.size() == 1 && spans_days(key) && other.scenes.front().key.statistic == Statistic::kNone)
    refuse_unlike(bounded, key, other, "a map of one time");
  for (size_t scene = 1; scene < other.scenes.size(); ++scene) {
    const auto step = abs(*other.scenes[scene].key.time - *other.scenes[scene - 1].key.time);
    if (2 * step <= key.period->length())
      refuse_unlike(bounded, key, other,
                    fmt::format("has a map every {:g} h", static_cast<double>(step.count()) / 3600));
  }
}

/// Leaves both with the scenes that they share, in order of time. Totals and means are the same scene if
/// their bounds are, whichever moment of the period each bears.
std::vector<Time> keep_common_times(ScoredFile& forecast, ScoredFile& observed) {
  check_steps(forecast, observed);
  check_steps(observed, forecast);
  const FieldKey first_forecast = forecast.scenes.front().key;
  const FieldKey first_observed = observed.scenes.front().key;
  const bool by_period =
      first_forecast.period && first_observed.period &&
      (covers_a_period(forecast, first_forecast) || covers_a_period(observed, first_observed));
  const auto label_of = [&](const FieldKey& key) {
    return by_period && key.period ? std::pair(key.period->start, key.period->end)
                                   : std::pair(*key.time, *key.time);
  };
  std::map<std::pair<Time, Time>, Scene*> forecasts;
  for (Scene& scene : forecast.scenes) forecasts.emplace(label_of(scene.key), &scene);
  std::map<Time, std::pair<Scene, Scene>> pairs;
  for (const Scene& scene : observed.scenes) {
    if (const auto found = forecasts.find(label_of(scene.key)); found != forecasts.end())
      pairs.try_emplace(*scene.key.time, *found->second, scene);
  }
  if (pairs.empty() && by_period) {
    refuse_unlike(forecast, first_forecast, observed,
                  describe_statistic(observed.source, first_observed) + ", with no period in common");
  }
  if (pairs.empty()) throw InputError("{} and {} have no time in common", forecast.path, observed.path);
  if (pairs.size() < forecast.scenes.size())
    warn("only {} of the {} forecast times have an observation", pairs.size(), forecast.scenes.size());
  forecast.scenes.clear();
  observed.scenes.clear();
  std::vector<Time> times;
  for (auto& [time, pair] : pairs) {
    times.push_back(time);
    forecast.scenes.push_back(std::move(pair.first));
    observed.scenes.push_back(std::move(pair.second));
  }
  return times;
}

void check_same_kind(const ScoredFile& forecast, const ScoredFile& observed) {
  const FieldKey& one = forecast.scenes.front().key;
  const FieldKey& other = observed.scenes.front().key;
  if (one.level_hpa != 0 && other.level_hpa != 0 && one.level_hpa != other.level_hpa) {
    throw InputError("{} is at {:g} hPa and {} at {:g} hPa; give one level", forecast.path, one.level_hpa,
                     observed.path, other.level_hpa);
  }
  // A mean rate and a total differ in their units, which are compared later.
  if (one.statistic != Statistic::kNone && other.statistic != Statistic::kNone &&
      (one.statistic == Statistic::kOther) != (other.statistic == Statistic::kOther)) {
    throw InputError("{} holds {}, and {} {}; give one kind", forecast.path,
                     describe_statistic(forecast.source, one), observed.path,
                     describe_statistic(observed.source, other));
  }
}

/// Scenes that are matched by position must not bear different labels, such as dates with no units.
void check_same_labels(const ScoredFile& forecast, const ScoredFile& observed) {
  if (forecast.coordinates.has_times() || observed.coordinates.has_times()) return;
  for (size_t axis = 0; axis < observed.shape().size(); ++axis) {
    const std::string& name = observed.data->dimensions[axis];
    const NetcdfVariable* one = forecast.netcdf->resolve(name, *forecast.data);
    const NetcdfVariable* other = observed.netcdf->resolve(name, *observed.data);
    if (axis == observed.axes.row || axis == observed.axes.column || one == nullptr || other == nullptr ||
        name == forecast.coordinates.member_dimension)
      continue;
    const bool differ =
        one->is_text() && other->is_text()
            ? forecast.netcdf->read_texts(*one) != observed.netcdf->read_texts(*other)
            : forecast.netcdf->read_coordinate(*one) != observed.netcdf->read_coordinate(*other);
    if (differ) {
      throw InputError(
          "{} and {} differ in '{}', which is no time; give it units like 'hours since 2000-01-01'",
          forecast.path, observed.path, name);
    }
  }
}

}  // namespace

PairedFiles pair_files(const fs::path& forecast_path, const fs::path& observed_path,
                       const std::string& variable, const std::string& quantity) {
  ScoredFile forecast(forecast_path, ScoredFile::Role::kForecast, variable, quantity);
  ScoredFile observed(observed_path, ScoredFile::Role::kObserved, variable, quantity);
  const auto has_it = [&](const ScoredFile& file) {
    return file.netcdf && file.netcdf->find(variable.substr(variable.starts_with('/') ? 1 : 0)) != nullptr;
  };
  if (!variable.empty() && !has_it(forecast) && !has_it(observed))
    throw InputError("--variable: neither file has '{}'", variable);
  put_on_one_grid(forecast, observed);
  const bool are_labelled = forecast.netcdf && observed.netcdf;
  if (are_labelled) check_same_kind(forecast, observed);
  std::vector<Time> times;
  if (are_labelled && forecast.scenes.front().key.time && observed.scenes.front().key.time) {
    times = keep_common_times(forecast, observed);
  } else if (forecast.scene_count() != observed.scene_count()) {
    throw InputError("{} has the shape {} and {} has {}; they must match", forecast_path, forecast.shape(),
                     observed_path, observed.shape());
  } else if (are_labelled) {
    check_same_labels(forecast, observed);
  }
  return {std::move(forecast).stack(), std::move(observed).stack(), std::move(times)};
}

}  // namespace dart
