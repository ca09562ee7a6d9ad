#include <algorithm>

#include "common/core/random.h"
#include "common/dataset/events.h"
#include "stages/himawari/local_imagery.h"
#include "stages/himawari/noaa_archive.h"

namespace dart {
namespace {

/// Like the stage's algorithm_version, for gridded files alone. Raising that would fetch every download
/// again.
constexpr int kGriddedVersion = 2;

void write_scene(const fs::path& path, Time time, const SceneOrReason& result, Outputs& out) {
  if (const auto* scene = std::get_if<Scene>(&result)) {
    out.write(path, netcdf_bytes(*scene));
  } else {
    out.write(absences_of(path), absences_csv({{time, std::get<std::string>(result)}}));
  }
}

SceneOrReason read_local(const std::optional<LocalImage>& image, double max_missing, int threads) {
  if (!image) return "no image: himawari.path has none for this time";
  std::optional<Scene> scene = image->read(max_missing, threads);
  if (!scene)
    return fmt::format("no image: the region is outside {}", image->files.front().filename().string());
  if (scene->platform == "Himawari-9" && was_faulty(9, scene->time)) return std::string(kFaultyImager);
  return std::move(*scene);
}

/// Whether a download that gave no usable image asked at another address, or before the image could be there.
bool asked_amiss(const Json& record, Time time, const Study& study) {
  if (!record.contains("/notes/endpoint"_json_pointer)) return false;
  const Time published = time + std::chrono::hours{1};
  const Time asked = parse_time(record["run"]["finished"].get<std::string>());
  return record["notes"]["endpoint"] != endpoint_of(study) || (asked < published && now() >= published);
}

void fetch_all(Stage& stage, std::vector<Job> jobs, HsdSampler& sampler) {
  if (stage.arguments().dry_run) {
    std::vector<Time> ahead;
    for (const Job& job : jobs) {
      const Time time = job.time.value_or(Time{});
      if (stage.arguments().force || !stage.ledger().why_stale(job).empty()) ahead.push_back(time);
    }
    if (!ahead.empty()) inform("ahead: {}", describe_fetch(ahead, sampler));
  }
  // Scattered, so that a run of failures means that the service is down, and not one stretch of it.
  std::ranges::sort(jobs, {}, [](const Job& job) { return hash_text(job.name); });
  stage.run("downloads", std::move(jobs), stage.study().himawari.parallel_requests);
}

/// Files that serve none of the events point to a mistake in the settings, not to gaps in an archive.
void check_some_image(const Layout& layout, const std::vector<Time>& events, const LocalImagery& local) {
  if (!std::ranges::all_of(events, [&](Time time) { return fs::exists(absences_of(layout.himawari(time))); }))
    return;
  throw InputError(
      "none of the {} events, from {} to {}, has an image ({}). The files hold {}; check the region "
      "and the times",
      events.size(), iso(events.front()), iso(events.back()),
      read_absences(absences_of(layout.himawari(events.front())))[events.front()], local.describe());
}

void make_scenes(Stage& stage, bool refresh) {
  const Study& study = stage.study();
  if (study.observes())
    throw InputError("the study has `observations` in place of `himawari`; run dart-observe");
  const Layout layout = stage.layout();
  const std::vector<Time> events = read_events(stage);
  stage.check_only(events);
  const RegionSettings region = read_region(stage);
  HsdSampler sampler(region.grid(), study.himawari.max_missing);
  const LocalImagery local(study.workdir, study.himawari, region.grid(), sampler);
  const Json shape{{"region", region_json(region)}, {"band", study.himawari.band}};

  std::vector<Job> from_files;
  std::vector<Job> downloads;
  for (const Time time : events) {
    if (!stage.selects(time)) continue;
    const fs::path path = layout.himawari(time);
    Job job{.name = stamp(time), .time = time, .settings = shape};
    if (was_faulty(9, time)) job.settings["faulty"] = "Himawari-9";
    const std::optional<LocalImage> image = local.find(time);
    const bool kept = stage.keeps_download(job.name, shape);
    if (study.himawari.uses("noaa") ? kept || !image || !image->whole : kept && !image) {
      job.settings["source"] = "noaa";
      job.redo = !kept && (refresh || asked_amiss(stage.ledger().record(job.name), time, study));
      job.make = [&, time, path](Outputs& out) {
        const SceneOrReason result = fetch_scene(time, study, sampler, out);
        if (is_usable(result, study.himawari)) {
          out.protect();  // --refresh asks again for the others
        } else {
          out.note("endpoint", endpoint_of(study));
        }
        write_scene(path, time, result, out);
      };
      downloads.push_back(std::move(job));
    } else {
      job.settings.update({{"source", "files"}, {"variable", study.himawari.variable}});
      if (image) job.inputs = image->files;
      if (image && image->gridded) job.settings["gridded_version"] = kGriddedVersion;
      if (image && image->choices.size() > 1) job.settings["max_missing"] = study.himawari.max_missing;
      job.make = [&study, time, path, image](Outputs& out) {
        write_scene(path, time, read_local(image, study.himawari.max_missing, out.threads()), out);
      };
      from_files.push_back(std::move(job));
    }
  }
  stage.run("scenes", std::move(from_files));
  fetch_all(stage, std::move(downloads), sampler);
  if (!study.himawari.uses("noaa") && !stage.arguments().dry_run) check_some_image(layout, events, local);
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  bool refresh = false;
  return dart::run_stage(
      {.name = "himawari",
       .summary =
           "Puts each event's brightness temperature on the target grid, from NOAA's buckets or your files.",
       .example = "dart-himawari --only 2023-08-07T12:00",
       .sections = {"himawari", "region", "network"},
       .per_item = true,
       .options = {{"--refresh", &refresh,
                    "Ask again for images that were absent, corrupt or mostly empty"}}},
      argc, argv, [&](dart::Stage& stage) { dart::make_scenes(stage, refresh); });
}
