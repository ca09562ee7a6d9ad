#include "common/core/random.h"
#include "common/dataset/events.h"
#include "common/dataset/study_folder.h"
#include "stages/synth/disk_painter.h"
#include "stages/synth/netcdf_files.h"

namespace dart {
namespace {

struct SynthOptions {
  std::string out = "demo";
  int scenes = 300;
  int seed = 0;
  std::string start = "2019-11-01";
  bool busy = false;
};

/// Episodes of a few days, with lulls between them.
std::set<Time> event_times(const SynthOptions& options) {
  constexpr int kMostScenes = 20'000;
  if (options.scenes < 1 || options.scenes > kMostScenes)
    throw InputError("--scenes {}: give 1 to {}", options.scenes, kMostScenes);
  constexpr std::chrono::hours kStep{6};
  std::set<Time> events;
  Time time = std::chrono::floor<std::chrono::hours>(parse_time(options.start));
  for (int episode = 0; std::ssize(events) < options.scenes; ++episode) {
    for (uint64_t left = 3 + hash_of(options.seed, episode, 0) % 10;
         left > 0 && std::ssize(events) < options.scenes; --left) {
      events.insert(std::exchange(time, time + kStep));
    }
    time += kStep * (1 + hash_of(options.seed, episode, 1) % 8);
  }
  return events;
}

std::string study_file(const Study& study, const std::set<Time>& events) {
  const auto& [north, south, west, east] = study.region.box;
  return fmt::format(R"(# Written by dart-synth. Its data are synthetic.
workdir: work
region: {{north: {}, south: {}, west: {}, east: {}, step: {}}}
period: {{start: {}, end: {}}}
catalog: {{path: catalog.nc}}
era5: {{source: files, path: era5, margin: {}}}
himawari: {{source: files, path: himawari, band: {}}}
models:
  dart-coarse: {{arch: dart, grid: coarse, epochs: 8}}
  dart-ensemble: {{from: dart-coarse, ensemble: noise}}
  mos: {{arch: mos}}
forecast: {{source: files, path: nwp, gate: false}}
)",
                     north, south, west, east, study.region.step, iso(*events.begin()), iso(*events.rbegin()),
                     study.era5.margin, study.himawari.band);
}

void write_era5(const Study& study, const std::vector<Time>& times, int seed, const fs::path& folder,
                Outputs& out) {
  const Grid grid = Grid::on_lattice(study.region.box.widened(study.era5.margin), kEra5Step);
  const std::string month = month_of(times.front());
  out.write(folder / (month + "-levels.nc"),
            cds_file({times, {"t", "r", "w"}, {850, 700, 500}, grid}, seed, study.region.box));
  out.write(folder / (month + "-fluxes.nc"),
            cds_file({times, {"viwve", "viwvn"}, {}, grid}, seed, study.region.box));
}

void write_image(const Study& study, Time time, int seed, DiskPainter& painter, const fs::path& folder,
                 Outputs& out) {
  const int satellite = likely_satellite(time);
  const int count = likely_segment_count(time);
  for (int number = 1; number <= count; ++number) {
    const DiskSegment segment{time, satellite, study.himawari.band, number, count};
    if (!painter.shows_region(segment)) continue;
    out.write(folder / bucket_name(satellite) / (segment.key() + ".bz2"),
              painter.packed_file(segment, Weather(seed, time, study.region.box)));
  }
}

void synthesize(Stage& stage, const SynthOptions& options) {
  stage.stand_alone();
  const Study& study = stage.study();
  const std::set<Time> events = event_times(options);
  DiskPainter painter(study.region.box, options.busy);
  const fs::path root = claim_study_folder(stage, options.out);

  const Json shape{{"seed", options.seed},
                   {"region", region_json(study.region)},
                   {"band", study.himawari.band},
                   {"busy", options.busy}};
  Json whole = shape;
  whole.update({{"scenes", options.scenes}, {"start", options.start}, {"margin", study.era5.margin}});
  std::vector<Job> jobs{{.name = "catalog", .settings = whole, .make = [&](Outputs& out) {
                           out.write(root / "catalog.nc", catalog_file(events, study.region.box));
                         }}};
  std::map<std::string, std::vector<Time>> months;
  for (const Time time : events) {
    months[month_of(time)].push_back(time);
    jobs.push_back({.name = stamp(time), .settings = shape, .make = [&, time](Outputs& out) {
                      write_image(study, time, options.seed, painter, root / "himawari", out);
                    }});
  }
  for (const auto& month : months) {
    jobs.push_back({.name = month.first, .settings = whole, .make = [&](Outputs& out) {
                      write_era5(study, month.second, options.seed, root / "era5", out);
                    }});
  }
  jobs.push_back({.name = "nwp", .settings = whole, .make = [&](Outputs& out) {
                    std::vector<Time> steps;
                    for (int lead = 0; lead <= 120; lead += 6)
                      steps.push_back(*events.rbegin() + std::chrono::hours{24 + lead});
                    write_era5(study, steps, options.seed, root / "nwp", out);
                  }});
  write_study_folder(stage, "synthetic archive", std::move(jobs), study_file(study, events));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  dart::SynthOptions options;
  return dart::run_stage(
      {.name = "synth",
       .summary = "Writes a synthetic archive in the real formats, and a pipeline.yaml that runs on it.",
       .example = "dart-synth --out demo --scenes 300 --seed 1",
       .sections = {"region"},
       .options = {{"--out", &options.out, "The folder (default: demo)"},
                   {"--scenes", &options.scenes, "The number of events"},
                   {"--seed", &options.seed, "Decides the events and the weather"},
                   {"--start", &options.start,
                    "The first event (default: 2019-11-01, so that both file layouts occur)"},
                   {"--busy", &options.busy,
                    "Fill the whole disk, so that files are as slow to decode as real ones"}}},
      argc, argv, [&](dart::Stage& stage) { dart::synthesize(stage, options); });
}
