#include <algorithm>

#include "common/core/log.h"
#include "common/dataset/weather_model.h"
#include "common/stage/layout.h"
#include "common/stage/ownership.h"
#include "stages/nwp/source.h"

namespace dart {
namespace {

/// Of files with several members or runs, the study's fields are those that it chose.
Wanted as_chosen(Wanted wanted, const Study& study) {
  if (study.forecast.source == "files") return wanted;
  wanted.is_era5 = study.era5.uses("cds");
  if (wanted.is_era5) return wanted;
  const Wanted chosen = wanted_by(study, wanted.region);
  wanted.member = chosen.member;
  wanted.run = chosen.run;
  return wanted;
}

/// Of the last day's runs, one at the right time of day comes first.
Time latest_of(const std::set<Time>& runs, const Order& order) {
  const Time newest = *runs.rbegin();
  const auto suited = std::ranges::find_last_if(
      runs, [&](Time run) { return run > newest - std::chrono::days{1} && order.suits_time_of_day(run); });
  return suited.empty() ? newest : suited.front();
}

/// The user's forecasts, or analyses, which stand for a perfect forecast from any start.
class LocalFiles : public Source {
 public:
  LocalFiles(const Study& study, const Order& order) : most_members_(study.forecast.members) {
    const std::vector<fs::path> files = forecast_files(study);
    near_ = FieldIndex(as_chosen(order.near, study), files);
    if (order.wide) wide_ = FieldIndex(as_chosen(*order.wide, study), files);
    const std::vector<FieldKey> keys = near_.keys();
    if (keys.empty()) near_.refuse_empty("the forecast's files");
    std::set<Time> runs;
    for (const FieldKey& key : keys) {
      if (key.run && key.run != key.time) runs.insert(*key.run);
    }
    is_forecast_ = !runs.empty();
    start_ = order.start.value_or(is_forecast_ ? latest_of(runs, order) : *keys.front().time);
    if (is_forecast_ && !runs.contains(start_))
      throw InputError("the forecast's files have no run of {}; theirs start from {} to {}", iso(start_),
                       iso(*runs.begin()), iso(*runs.rbegin()));

    const auto is_newer = [&](const FieldKey& key) { return key.run > *runs.rbegin(); };
    if (is_forecast_ && !order.start && std::ranges::any_of(keys, is_newer))
      warn("the files have a run after that of {}, but only its first step", iso(*runs.rbegin()));
    const Time last = start_ + std::chrono::hours{study.forecast.hours};
    for (const FieldKey& key : keys) {
      if (is_forecast_ && key.run != start_) continue;
      const bool on_step =
          (*key.time - start_) % std::chrono::hours{is_forecast_ ? 1 : study.forecast.every_hours} ==
          std::chrono::hours{0};
      if (key.time >= start_ && key.time <= last && on_step) times_.insert(*key.time);
      if (key.member) members_.insert(*key.member);
    }
    if (times_.empty())
      throw InputError(
          "the forecast's files hold {}, and nothing from {} to {}; change --run or forecast.hours",
          near_.describe_times(), iso(start_), iso(last));
  }

  [[nodiscard]] bool has_analyses() const override { return !is_forecast_; }
  [[nodiscard]] Time start() const override { return start_; }
  [[nodiscard]] std::vector<Time> times() const override { return {times_.begin(), times_.end()}; }

  [[nodiscard]] std::string producer() const override {
    std::set<std::string> producers;
    for (const Time time : times_) {
      const FieldIndex step = near_.only(time, run(), {});
      for (const Term& term : step.terms_at(time)) {
        // Waves come from a model of their own, and a field with no run may be an analysis of the sea.
        for (const Field& field : step.fields(time, term)) {
          if (find_quantity(term.quantity) != nullptr && (field.key.run || !is_forecast_))
            producers.insert(field.source->producer);
        }
      }
    }
    // GRIB names the model. What NetCDF says is free text.
    std::set<std::string> models = producers;
    std::erase_if(models, [](const std::string& producer) { return centre_of(producer) == producer; });
    if (is_forecast_ && models.size() > 1) {
      throw InputError(
          "the run of {} in forecast.path has fields from both {} and {}; keep weather models apart",
          iso(start_), *models.begin(), *models.rbegin());
    }
    return producers.empty() ? "" : *(models.empty() ? producers : models).rbegin();
  }

  [[nodiscard]] std::vector<fs::path> files(Time time) const override {
    std::set<fs::path> holders;
    for (const FieldIndex& index : {near_.only(time, run(), {}), wide_.only(time, run(), {})}) {
      for (const Term& term : index.terms_at(time)) {
        for (const Candidate& field : index.fields(time, term))
          holders.insert({field.source->file, field.earlier_file});
      }
    }
    holders.erase(fs::path());
    return {holders.begin(), holders.end()};
  }

  void each_member(Time time, Outputs& /*out*/,
                   const std::function<void(const Fields&)>& use) const override {
    std::vector<std::optional<int>> members(members_.begin(), members_.end());
    members.resize(std::clamp<size_t>(members.size(), 1, most_members_));
    for (const std::optional<int> member : members)
      use({near_.only(time, run(), member),
           member == members.front() ? wide_.only(time, run(), member) : FieldIndex()});
  }

 private:
  [[nodiscard]] std::optional<Time> run() const {
    return is_forecast_ ? std::optional(start_) : std::nullopt;
  }

  FieldIndex near_;
  FieldIndex wide_;
  size_t most_members_;
  bool is_forecast_ = false;
  Time start_;
  std::set<Time> times_;
  std::set<int> members_;
};

}  // namespace

std::vector<fs::path> forecast_files(const Study& study) {
  if (study.forecast.source == "files")
    return find_sources(study.workdir, study.forecast.path, "forecast.path");
  if (!study.era5.uses("cds")) return find_sources(study.workdir, study.era5.path, "era5.path");
  return find_files({Layout{study.workdir}.era5(Time{}).parent_path() / "*.nc"},
                    "forecast.source: era5 reads the study's fields, and");
}

std::unique_ptr<Source> open_files(const Study& study, const Order& order) {
  return std::make_unique<LocalFiles>(study, order);
}

}  // namespace dart
