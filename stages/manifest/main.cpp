#include <algorithm>
#include <set>

#include "common/core/csv.h"
#include "common/core/parallel.h"
#include "common/core/text.h"
#include "common/dataset/attribution.h"
#include "common/dataset/events.h"
#include "common/fields/gridded_artifacts.h"

namespace dart {
namespace {

/// What the two fetching stages hold for one event.
struct Pair {
  std::vector<std::string> faults;
  std::set<std::string> comments;
  std::string platform;
  std::string scene_producer;
  std::string predictor_producer;
  std::optional<double> satellite_longitude;
  std::pair<Target, int> kind;  ///< the quantity, and the period of a total
  size_t pixels = 0;            ///< 0 without a scene
  size_t missing_pixels = 0;
  double missing_share = 0;  ///< outside the mask
  bool preliminary = false;
};

/// An artifact, the reasons for what it lacks, or both. With neither, its stage has work left to do.
std::vector<fs::path> files_for(Stage& stage, const fs::path& artifact) {
  if (!fs::exists(absences_of(artifact))) return {stage.input(artifact)};
  if (!fs::exists(artifact)) return {absences_of(artifact)};
  return {artifact, absences_of(artifact)};
}

void inspect_era5(const Layout& layout, const std::vector<Time>& events, std::vector<Pair>& pairs) {
  fs::path path;
  Era5Month month;
  Absences absences;
  for (size_t index = 0; index < events.size(); ++index) {
    const Time time = events[index];
    if (layout.era5(time) != path) {
      path = layout.era5(time);
      month = fs::exists(path) ? read_era5_outline(path) : Era5Month{};
      absences = read_absences(absences_of(path));
    }
    if (const auto step = std::ranges::find(month.times, time); step != month.times.end()) {
      pairs[index].preliminary = month.preliminary.at(step - month.times.begin());
      pairs[index].comments.insert(month.comment);
      pairs[index].predictor_producer = month.producer;
    } else if (absences.contains(time)) {
      pairs[index].faults.push_back(absences[time]);
    } else {
      throw MissingArtifact("{} does not hold {} yet; run dart-era5 first, or dart-run", path, iso(time));
    }
  }
}

/// Scenes of an earlier run of dart-observe may remain beside those of --only or of one shard.
void refuse_mixture(const Study& study, const std::vector<Time>& events, const std::vector<Pair>& pairs) {
  const auto first = std::ranges::find_if(pairs, [](const Pair& pair) { return pair.pixels > 0; });
  for (size_t index = 0; index < pairs.size(); ++index) {
    const Pair& pair = pairs[index];
    if (pair.pixels == 0 || (pair.kind == first->kind && pair.pixels == first->pixels)) continue;
    throw InputError("{} and {} differ in their quantity, period or grid; run dart-{} on all events",
                     scene_file(study, events[first - pairs.begin()]), scene_file(study, events[index]),
                     study.observes() ? "observe" : "himawari");
  }
}

void inspect_scenes(const Study& study, const std::vector<Time>& events, int threads,
                    std::vector<Pair>& pairs) {
  MaskFinder mask;
  parallel_for(events.size(), threads, [&](size_t index) {
    const fs::path path = scene_file(study, events[index]);
    Pair& pair = pairs[index];
    if (!fs::exists(path)) {
      pair.faults.push_back(read_absences(absences_of(path))[events[index]]);
      return;
    }
    const Scene scene = read_scene(path);
    pair.pixels = scene.map.values.size();
    pair.missing_pixels = scene.missing_pixels();
    pair.kind = {scene.quantity, scene.period_minutes};
    pair.platform = scene.platform;
    pair.scene_producer = scene.producer;
    pair.satellite_longitude = scene.satellite_longitude;
    pair.comments.insert(scene.comment);
    if (study.observes()) mask.add(scene.map);
  });
  refuse_mixture(study, events, pairs);
  const size_t masked = mask.masked();
  if (masked > 0) inform("{} pixels are missing in every scene, and are a mask", masked);
  for (Pair& pair : pairs) {
    if (pair.pixels == 0) continue;
    pair.missing_share = missing_share(pair.missing_pixels, masked, pair.pixels);
    if (pair.missing_share <= study.max_missing() && pair.missing_share < 1) continue;
    pair.faults.push_back(fmt::format(
        "too many bad pixels: {:.1f}% are missing and {}.max_missing allows {:g}%", 100 * pair.missing_share,
        study.observes() ? "observations" : "himawari", 100 * study.max_missing()));
  }
}

void write_manifest(Stage& stage, const std::vector<Time>& events, Outputs& out) {
  const Layout layout = stage.layout();
  std::vector<Pair> pairs(events.size());
  inspect_era5(layout, events, pairs);
  inspect_scenes(stage.study(), events, out.threads(), pairs);

  CsvWriter manifest(
      {"timestamp", "satellite_path", "era5_path", "satellite", "missing_fraction", "era5_status"});
  Absences excluded;
  std::set<std::string> notes;
  Producers producers;
  for (size_t index = 0; index < events.size(); ++index) {
    const Time time = events[index];
    const Pair& pair = pairs[index];
    if (!pair.faults.empty()) {
      excluded[time] = fmt::format("{}", fmt::join(pair.faults, "; "));
      continue;
    }
    manifest.add({iso(time), stage.workspace().label(scene_file(stage.study(), time)),
                  stage.workspace().label(layout.era5(time)), pair.platform, csv_number(pair.missing_share),
                  pair.preliminary ? "preliminary" : "final"});
    producers.add_scene(pair.platform, pair.scene_producer, pair.satellite_longitude);
    if (!pair.predictor_producer.empty()) producers.predictors.insert(pair.predictor_producer);
    for (const std::string& comment : pair.comments) {
      for (const std::string_view line : split(comment, "\n")) notes.insert(excerpt(trim(line), 400) + "\n");
    }
  }
  notes.erase("\n");
  out.write(layout.manifest(), manifest.text());
  out.write(layout.excluded(), absences_csv(excluded));
  out.write(layout.notes(), fmt::format("{}", fmt::join(notes, "")));
  out.write_json(layout.attribution(), producers.json());
  if (producers.satellite_longitudes.size() > 1 && !producers.satellite_longitude())
    warn("the scenes do not all name one satellite's position, so warnings will not be moved to the ground");
  inform("{} of {} events have both an image and predictors", events.size() - excluded.size(), events.size());
  if (!excluded.empty()) {
    warn("{} are excluded, as {} lists; the first is {}: {}", excluded.size(), layout.excluded(),
         iso(excluded.begin()->first), excluded.begin()->second);
  }
}

void pair_events(Stage& stage) {
  const Layout layout = stage.layout();
  const std::vector<Time> events = read_events(stage);
  std::set<fs::path> artifacts;
  for (const Time time : events) artifacts.insert({layout.era5(time), scene_file(stage.study(), time)});
  Job job{.name = "manifest",
          .inputs = {layout.events()},
          .settings = {{"max_missing", stage.study().max_missing()}},
          .make = [&](Outputs& out) { write_manifest(stage, events, out); }};
  for (const fs::path& artifact : artifacts)
    std::ranges::move(files_for(stage, artifact), std::back_inserter(job.inputs));
  stage.run("manifest", job);
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage(
      {.name = "manifest",
       .summary = "Pairs each event's image with its predictors, and lists what is excluded and why.",
       .example = "dart-manifest --set himawari.max_missing=0.02",
       .sections = {"himawari", "observations"}},
      argc, argv, dart::pair_events);
}
