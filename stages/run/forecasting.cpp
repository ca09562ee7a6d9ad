#include "stages/run/forecasting.h"

#include <set>

#include "common/core/text.h"
#include "common/dataset/hindcast.h"
#include "common/dataset/provenance.h"
#include "common/dataset/stored_model.h"
#include "common/dataset/weather_model.h"
#include "common/stage/ownership.h"
#include "stages/run/dag.h"

namespace dart {
namespace {

std::string lines_of(const std::set<Time>& times) {
  std::string text;
  for (const Time time : times) text += iso(time) + "\n";
  return text;
}

/// Before anything is fetched.
void check_models(Stage& stage) {
  grids_for_forecast(stage, stage.models());
  for (const std::string& name : stage.models()) check_stored_model(stage, name);
}

/// A hindcast's runs stay, since its calibration rests on them.
void prune_old_runs(const Study& study, Time current) {
  const Layout layout{study.workdir};
  const std::set<Time> hindcast = listed_hindcast_runs(study);
  std::set<Time, std::greater<>> starts;
  for (const auto& entry : fs::directory_iterator(layout.forecasts())) {
    const auto start = try_parse_time(entry.path().filename().string().substr(0, stamp(current).size()));
    if (start && entry.path() == ForecastRun::folder_of(study, start->time) &&
        !hindcast.contains(start->time))
      starts.insert(start->time);
  }
  for (int whole = 0; const Time start : starts) {
    const ForecastRun run{ForecastRun::folder_of(study, start)};
    if (whole >= study.forecast.keep && start != current && remove_work_folder(run.folder))
      inform("removed the run of {}", iso(start));
    whole += fs::exists(run.description()) ? 1 : 0;
  }
}

std::set<Time> parse_range(const std::string& range, int every_hours) {
  constexpr int64_t kMostRuns = 5000;
  const size_t dots = range.find("..");
  const auto first = try_parse_time(range.substr(0, dots));
  const auto last = dots == std::string::npos ? std::nullopt : try_parse_time(range.substr(dots + 2));
  if (!first || !last || last->time < first->time)
    throw InputError("a hindcast takes its first and last runs, like --run 2025-06-01..2025-08-31");
  const std::chrono::hours step{every_hours};
  const Time end = last->time + std::chrono::seconds{last->has_clock ? 0 : 86399};
  if ((end - first->time) / step >= kMostRuns)
    throw InputError("--run {}: that is over the limit of {} runs", range, kMostRuns);
  std::set<Time> starts;
  for (Time start = first->time; start <= end; start += step) starts.insert(start);
  return starts;
}

}  // namespace

void run_forecast(Stage& stage, const std::string& run) {
  const std::optional<Time> start = parse_run(run);
  check_models(stage);
  stage.fail(Dag(stage, "forecast", false, start ? iso(*start) : "latest").run());
  if (stage.status() != 0 || stage.arguments().dry_run) return;
  const ForecastRun made = ForecastRun::open(stage.study(), run);
  if (stage.study().forecast.keep > 0) prune_old_runs(stage.study(), made.start);
  for (const std::string& name : stage.models())
    fmt::print("The forecast is {}\n", (made.products(name) / "index.html").string());
}

void run_hindcast(Stage& stage, const std::string& range) {
  const Study& study = stage.study();
  const Layout layout = stage.layout();
  const fs::path list = layout.hindcast_runs(source_name(study));
  std::set<Time> starts = parse_range(range, study.forecast.hindcast_every_hours);
  const std::set<Time> earlier = listed_hindcast_runs(study);
  starts.insert(earlier.begin(), earlier.end());
  check_models(stage);
  for (const std::string& name : stage.models()) refuse_learnt_time(stage, name, *starts.begin());
  if (stage.arguments().dry_run) {
    inform("would forecast {} runs of {}, from {} to {}", starts.size(), source_name(study),
           iso(*starts.begin()), iso(*starts.rbegin()));
    return;
  }
  const fs::path times_file = layout.hindcasts() / "times.txt";
  if (is_present(times_file) && !fs::exists(list) && !fs::exists(Layout{layout.hindcasts()}.records()))
    throw InputError("{} is in the way, and the pipeline did not write it; move it", times_file);
  write_atomically(list, lines_of(starts));  // at once, or a forecast could prune them
  constexpr size_t kMostFailuresInARow = 10;
  std::set<Time> made;
  std::set<Time> times;
  std::vector<std::string> missed;
  for (size_t failures = 0; const Time start : starts) {
    const int status = Dag(stage, "nwp.predict", false, iso(start)).run();
    failures = status == 0 ? 0 : failures + 1;
    stage.fail(status);
    // Going on without it would leave it to be pruned.
    const bool is_lost = status != 0 && earlier.contains(start) &&
                         fs::exists(ForecastRun{ForecastRun::folder_of(study, start)}.description());
    if (is_lost)
      warn("the run of {} was in an earlier hindcast, and cannot be brought up to date", iso(start));
    if (is_lost || status == kExitFailure || failures == kMostFailuresInARow) {
      warn("the hindcast stops; its runs are listed in {}, which can be edited or deleted", list);
      return;
    }
    if (status != 0) {
      missed.push_back(iso(start));
      continue;
    }
    made.insert(start);
    for (const std::string& name : stage.models()) {
      for (const auto& [time, assessed] :
           as_gated_for(stage, ForecastRun::open(study, iso(start)), name).steps) {
        if (assessed && time < now()) times.insert(time);
      }
    }
  }
  if (!missed.empty()) warn("the hindcast goes on without the runs of {}", fmt::join(missed, ", "));
  if (times.empty()) throw InputError("the hindcast has no step that is assessed and past; take other runs");
  write_atomically(list, lines_of(made));
  write_atomically(times_file, lines_of(times));
  stage.fail(Dag(stage, "hindcast", false).run());
}

}  // namespace dart
