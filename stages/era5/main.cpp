#include <algorithm>

#include "common/fields/resampling.h"
#include "common/sources/static_names.h"
#include "common/stage/ownership.h"
#include "stages/era5/month.h"
#include "stages/era5/static_fields.h"

namespace dart {
namespace {

/// Raise it when files would be read otherwise. Unlike the stage's version, it leaves verbatim months
/// current.
constexpr int kConventions = 2;

/// A predictor that the table lacks takes the units of its earliest field, in every month.
std::map<Term, std::string> own_units(const std::vector<Time>& events, const Wanted& wanted,
                                      const FieldIndex& local) {
  std::map<Term, std::string> units;
  for (const Term& term : wanted.predictors) {
    if (find_quantity(term.quantity) != nullptr) continue;
    for (const Time time : events) {
      for (const Field& field : local.fields(time, term)) {
        if (!field.source->units.empty()) units.try_emplace(term, field.source->units);
      }
    }
  }
  return units;
}

std::vector<MonthPlan> plan_months(const std::vector<Time>& events, const Wanted& wanted,
                                   const FieldIndex& local, bool uses_cds) {
  std::map<Time, std::vector<Time>> by_month;
  for (const Time time : events) by_month[month_start(time)].push_back(time);
  std::vector<MonthPlan> plans;
  plans.reserve(by_month.size());
  for (auto& [month, times] : by_month)
    plans.push_back(plan_month(std::move(times), wanted, local, uses_cds));
  if (!uses_cds && std::ranges::all_of(plans, [](const MonthPlan& plan) { return plan.servable == 0; })) {
    throw InputError(
        "era5.path has all the predictors for none of the {} events, from {} to {}; its fields are from {}",
        events.size(), iso(events.front()), iso(events.back()), local.describe_times());
  }
  return plans;
}

Grid study_grid(const std::vector<MonthPlan>& plans, const Wanted& wanted, bool uses_cds) {
  std::vector<Grid> grids;
  if (uses_cds) grids.push_back(cds_grid(wanted.with_margin));
  for (const MonthPlan& plan : plans) {
    for (const auto& cut : plan.cuts) {
      if (std::ranges::count(grids, cut->grid) == 0) grids.push_back(cut->grid);
    }
  }
  if (grids.empty())
    throw InputError("era5.variables has no weather field, and the coarse grid comes from those; add one");
  return common_grid(grids, wanted.region);
}

/// The month is the unit of work: it decides the shard, and --only picks the months of its times.
bool is_selected(const Stage& stage, Time month) {
  const std::vector<Time>& only = stage.arguments().only;
  return stage.in_shard(month) && (only.empty() || std::ranges::count(only, month, month_start) > 0);
}

/// Leaves in `wanted` only what changes with time, so that no static field decides the coarse grid.
std::vector<std::string> take_static_names(const std::vector<fs::path>& files, Wanted& wanted) {
  std::vector<std::string> names = find_static_names(files, wanted.names);
  for (const std::string& name : names) wanted.drop(name);
  return names;
}

/// ERA5's own orography and land mask, where the files have none. False if they are not there yet.
bool fetch_invariants(const Era5Settings& era5, Time time, const Box& reach, KeptReplies& replies,
                      StaticMaps& maps) {
  std::vector<std::string> lacking;
  Needs needs;
  for (const std::string& name : era5.variables) {
    if (!is_invariant(name) || maps.has(name)) continue;
    lacking.push_back(name);
    needs[std::chrono::floor<std::chrono::hours>(time)].insert(term_of_predictor(name));
  }
  if (era5.uses("cds") && !needs.empty()) {
    replies.fetch({replies.never_asked(needs)});
    if (!replies.never_asked(needs).empty()) return false;
    maps.add(replies.files_for(needs), lacking, reach);
  }
  for (const std::string& name : lacking) {
    if (maps.has(name)) continue;
    throw InputError(
        "era5.path has no static field for '{0}'. Add a NetCDF or GRIB file with a variable of that name, on "
        "any "
        "latitude-longitude grid (from a GeoTIFF: gdalwarp -t_srs EPSG:4326 FILE.tif {0}.nc), or set "
        "era5.source: [files, cds]",
        name);
  }
  return true;
}

void write_static_fields(Stage& stage, const StaticMaps& maps, const RegionSettings& region) {
  std::vector<Job> jobs;
  if (!maps.files().empty()) {
    jobs.push_back(
        {.name = "static/fields",
         .inputs = {maps.files().begin(), maps.files().end()},
         .settings = {{"region", region_json(region)}, {"variables", stage.study().era5.variables}},
         .make = [&](Outputs& out) {
           out.write(stage.layout().static_fields(),
                     netcdf_bytes(StaticFields{region.grid(), maps.on_grid(region.grid())}));
         }});
  }
  stage.retire_others(jobs, "static");
  if (stage.arguments().shard.index == 0) stage.run("static fields", std::move(jobs));
}

void make_months(Stage& stage, bool refresh) {
  const Era5Settings& era5 = stage.study().era5;
  const std::vector<Time> events = read_events(stage);
  stage.check_only(events);
  const RegionSettings area = read_region(stage);
  Wanted wanted = wanted_by(stage.study(), area.box);
  const auto files = era5.uses("files") ? find_sources(stage.study().workdir, era5.path, "era5.path")
                                        : std::vector<fs::path>{};
  const std::vector<std::string> static_names = take_static_names(files, wanted);
  FieldIndex local(wanted, files, {events.begin(), events.end()});
  if (era5.uses("cds")) local.drop_empty_maps();
  wanted.units = own_units(events, wanted, local);
  std::vector<MonthPlan> plans = plan_months(events, wanted, local, era5.uses("cds"));
  const Grid grid = study_grid(plans, wanted, era5.uses("cds"));
  std::erase_if(plans,
                [&](const MonthPlan& plan) { return !is_selected(stage, month_start(plan.times.front())); });

  const Json region{{"region", wanted.region.describe()}};
  KeptReplies replies(stage, cds_grid(wanted.with_margin).bounds());
  std::vector<Needs> needs;
  for (const MonthPlan& plan : plans) {
    stage.keeps_download(month_of(plan.times.front()), region);
    needs.push_back(refresh ? worth_asking_again(plan, wanted, replies, grid)
                            : replies.never_asked(plan.from_cds));
  }
  replies.fetch(needs);

  StaticMaps statics;
  statics.add(files, static_names, cell_bounds(grid));
  if (!fetch_invariants(era5, events.front(), cell_bounds(grid), replies, statics)) return;
  wanted.statics = statics.on_grid(grid);
  write_static_fields(stage, statics, area);

  std::vector<Job> jobs;
  for (const MonthPlan& plan : plans) {
    if (!replies.never_asked(plan.from_cds).empty()) continue;  // its requests failed, or this is a dry run
    const fs::path path = stage.layout().era5(plan.times.front());
    Job job{.name = month_of(plan.times.front()),
            .inputs = replies.files_for(plan.reply_uses()),
            .settings = region,
            .make = [&, path](Outputs& out) { write_month(plan, wanted, local, replies, grid, path, out); }};
    job.inputs.insert(job.inputs.end(), plan.files.begin(), plan.files.end());
    job.inputs.append_range(statics.files());
    job.settings.update(
        {{"grid", fmt::format("{} nodes on {}", fmt::join(grid.shape(), " x "), grid.bounds().describe())},
         {"variables", era5.variables},
         {"member", era5.member},
         {"run", era5.run}});
    if (!plan.is_verbatim) job.settings["conventions"] = kConventions;
    for (const auto& [term, units] : wanted.units) job.settings["units"][term.describe()] = units;
    for (const Time time : plan.times) job.settings["times"].push_back(iso(time));
    jobs.push_back(std::move(job));
  }
  stage.run("months", std::move(jobs));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  bool refresh = false;
  return dart::run_stage(
      {.name = "era5",
       .summary =
           "Writes each month's predictors on the coarse grid, from the Climate Data Store or your files.",
       .example = "dart-era5 --set era5.source=files --set era5.path=downloads/",
       .sections = {"era5", "region", "network"},
       .per_item = true,
       .options = {{"--refresh", &refresh, "Ask again for times that were absent or preliminary"}}},
      argc, argv, [&](dart::Stage& stage) { dart::make_months(stage, refresh); });
}
