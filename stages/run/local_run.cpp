#include "stages/run/local_run.h"

#include <cmath>

#include "common/core/process.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/dataset/events.h"
#include "common/settings/prerequisites.h"

namespace dart {
namespace {

/// The file, and any that GDAL may read with it, such as a Shapefile's .prj or a GeoPackage's -wal.
std::vector<fs::path> with_sidecars(const fs::path& file) {
  std::vector<fs::path> files{file};
  const std::string stem = lower(file.stem().native()) + ".";
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(file.parent_path(), absent)) {
    const std::string name = lower(entry.path().filename().native());
    if (name.starts_with(stem) && !name.ends_with("-shm") && entry.is_regular_file()) files.push_back(entry);
  }
  return files;
}

/// A hash of all that the stages' verdicts rest on: the settings, and the size, times and inode of each
/// executable, source and file in the work folder.
std::string state_of(Stage& stage, const Dag& dag) {
  const Study& study = stage.study();
  std::vector<fs::path> places = find_catalog_files(study.catalog);
  places.insert(places.end(), {bin_folder(), study.catalog.times});
  places.append_range(with_sidecars(study.region.path));
  places.insert(places.end(), study.catalog.detect.begin(), study.catalog.detect.end());
  if (study.era5.uses("files")) places.insert(places.end(), study.era5.path.begin(), study.era5.path.end());
  if (study.himawari.uses("files"))
    places.insert(places.end(), study.himawari.path.begin(), study.himawari.path.end());
  places.append_range(study.observations.path);
  for (const auto& [name, model] : study.models) places.push_back(model.borrow);
  for (const auto& entry : fs::directory_iterator(study.workdir)) {
    if (!std::set<fs::path>{"cache", "slurm", "forecasts", "hindcasts"}.contains(entry.path().filename()))
      places.push_back(entry);
  }
  std::erase(places, fs::path());
  std::ranges::sort(places);
  std::string state = json_text({frozen(study), dag.goal(), stage.models()});
  for (const fs::path& place : places) {
    try {
      for (const fs::path& file : find_files({place}, "")) state += file.native() + fingerprint_of(file);
    } catch (const InputError&) {
      state += "absent";  // for the stage that needs it to report
    }
  }
  return sha256(state);
}

void estimate(const Study& study, const Layout& layout, const std::vector<MakeTarget>& targets) {
  if (!fs::exists(layout.events()) || !fs::exists(layout.region())) return;
  const Box box = box_in(read_json(layout.region()));
  const auto bytes_on = [](const Grid& grid) {
    return static_cast<double>(element_count(grid.shape()) * sizeof(float));
  };
  const double map = bytes_on(Grid::regular(box, study.region.step));
  const double coarse_map = bytes_on(Grid::on_lattice(box.widened(study.era5.margin), kEra5Step));
  const auto events = static_cast<double>(std::ranges::count(read_file(layout.events()), '\n'));
  const auto channels = static_cast<double>(study.era5.variables.size());
  const auto share = [](const ShareOrTime& part) {
    return std::holds_alternative<double>(part) ? std::get<double>(part) : 0.1;
  };
  const double held_out = events * (share(study.split.val) + share(study.split.test));

  // For each event: a scene and three samples, their two records, and three links.
  double bytes = events * (map * (channels + 2) + 2 * coarse_map * channels);
  double files = 9 * events;
  double jobs = 2 * events;
  for (const MakeTarget& target : targets) {
    if (target.stage() != "predict") continue;
    const ModelSettings& model = study.models.at(target.model());
    const double parameters = 43.3 * std::pow(model.width << (model.levels == 0 ? 2 : model.levels), 2);
    bytes += held_out * map * (model.ensemble.kind.empty() ? 1.5 : model.ensemble.members);
    if (model.maker() == "train")
      bytes += 5 * sizeof(float) * parameters;  // a checkpoint is four times the weights
    files += 2 * held_out;
    jobs += held_out;
  }
  inform("a whole run over {:.0f} events is about {} of disk{}, {:.0f} files and {:.0f} jobs in {} stages",
         events, format_bytes(bytes),
         study.era5.uses("cds") ? "" : " if era5.path fills the margin at 0.25 degrees", files, jobs,
         targets.size());
}

}  // namespace

void run_locally(Stage& stage, const Dag& dag) {
  const fs::path memo = stage.layout().root / "cache/current";
  const std::string before = state_of(stage, dag);
  if (!dag.has_flags() && fs::exists(memo) && read_file(memo) == before) {
    inform("everything is current");
    return;
  }
  stage.fail(dag.run());
  if (stage.status() != 0 || dag.has_flags()) return;
  // A file may have changed after its stage had looked, so the stages confirm this very state before it is
  // noted.
  const std::string after = state_of(stage, dag);
  if (after == before || std::ranges::all_of(dag.plan(), &std::string::empty, &MakeTarget::why))
    write_atomically(memo, after);
}

void preview(Stage& stage, Dag dag) {
  // What is ahead depends on the events, so a new study's are listed in a scratch folder.
  const TemporaryFolder scratch;
  const bool is_new = !fs::exists(stage.layout().events());
  if (is_new) stage.fail(dag.move_to_scratch(scratch.path()));
  if (stage.status() == 0) stage.fail(dag.run());
  estimate(stage.study(), is_new ? Layout{scratch.path()} : stage.layout(), dag.targets());
}

}  // namespace dart
