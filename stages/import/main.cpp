#include <set>

#include "common/arrays/npy.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/dataset/dataset.h"
#include "common/dataset/study_folder.h"
#include "common/fields/gridded_artifacts.h"
#include "common/fields/quantities.h"
#include "stages/import/coarse_recovery.h"

namespace dart {
namespace {

struct ImportOptions {
  std::string from;
  std::string out;
};

/// Each time's folder.
using Samples = std::map<Time, SampleFolder>;

std::vector<Time> list_split(const fs::path& folder, Samples& samples) {
  if (!fs::is_directory(folder))
    throw InputError("{} does not exist; the data set needs train/, val/ and test/", folder);
  std::set<Time> times;
  for (const fs::path& file : find_files({folder}, "the data set")) {
    const std::string name = file.filename();
    if (!name.ends_with("_predictor.npy") && !name.ends_with("_target.npy")) continue;
    const auto parsed = try_parse_time(name.substr(0, name.rfind('_')));
    const SampleFolder here{folder};
    if (!parsed || (file != here.predictor(parsed->time) && file != here.target(parsed->time)))
      throw InputError("{} is not named like {}", file, folder / "20230807_1200_predictor.npy");
    for (const fs::path& half : {here.predictor(parsed->time), here.target(parsed->time)}) {
      if (!fs::exists(half))
        throw InputError("{} is missing; each sample needs its predictor and its target", half);
    }
    times.insert(parsed->time);
  }
  if (times.empty()) throw InputError("{} has no STAMP_predictor.npy files", folder);
  if (!samples.empty() && *times.begin() <= samples.rbegin()->first) {
    throw InputError(
        "{} starts at {}, and {} goes on to {}. Splits that overlap in time leak; make train, val and test "
        "follow one another",
        folder, iso(*times.begin()), samples.rbegin()->second.root, iso(samples.rbegin()->first));
  }
  for (const Time time : times) samples[time] = {folder};
  return {times.begin(), times.end()};
}

NpyFile open_array(const fs::path& path, const Shape& shape) {
  if (const Shape found = NpyFile(path).shape();
      element_count(found) != element_count(shape) || found.back() != shape.back()) {
    throw InputError(
        "{} has the shape {}, and the settings give {}; describe the data with --set region=... and --set "
        "era5.variables=...",
        path, found, shape);
  }
  return NpyFile(path);
}

void check_range(const fs::path& path, const std::string& name, std::span<const float> values, double least,
                 double most) {
  const auto stray = std::ranges::find_if(values, [&](float value) { return value < least || value > most; });
  if (stray != values.end()) {
    throw InputError(
        "{}: {} holds {:g}, outside {:g} to {:g}; the arrays must be in physical units, not normalised, with "
        "the channels in the order of era5.variables",
        path, name, *stray, least, most);
  }
}

void write_month(const SampleGrids& grids, const Samples& samples, const std::vector<Time>& times,
                 const fs::path& file, Outputs& out) {
  constexpr double kMostMisfit = 0.002;
  const CoarseRecovery recovery(grids.coarse, grids.target);
  Era5Month month{grids.coarse, times, std::vector<bool>(times.size())};
  std::vector<float> field(element_count(grids.target.shape()));
  for (size_t channel = 0; channel < grids.channels.size(); ++channel) {
    const std::string& name = grids.channels[channel];
    const Quantity* quantity = find_quantity(term_of_predictor(name).quantity);
    Predictor predictor{name, quantity == nullptr ? "" : std::string(quantity->units), name,
                        Array({times.size(), grids.coarse.shape()[0], grids.coarse.shape()[1]})};
    for (size_t step = 0; step < times.size(); ++step) {
      const fs::path path = samples.at(times[step]).predictor(times[step]);
      open_array(path, grids.predictor_shape()).read(channel * field.size(), field);
      if (quantity != nullptr) check_range(path, name, field, quantity->least, quantity->most);
      if (const double misfit = recovery.recover(field, predictor.values.plane(step)); misfit > kMostMisfit) {
        throw InputError(
            "{}: {} is not a bilinear interpolation of 0.25 degree fields on {} (it departs by {:.1f}% of "
            "its range); check the region",
            path, name, grids.target.bounds().describe(), 100 * misfit);
      }
    }
    month.predictors.push_back(std::move(predictor));
  }
  out.write(file, netcdf_bytes(month));
}

void write_image(const Grid& grid, Time time, int band, const fs::path& source, const fs::path& file,
                 Outputs& out) {
  Scene scene{.grid = grid, .time = time, .band = band, .map = Array(grid.shape())};
  open_array(source, grid.shape()).read(0, scene.map.values);
  check_range(source, "the target", scene.map.values, Target().least, Target().most);
  out.write(file, netcdf_bytes(scene));
}

std::string study_file(const Study& study, const Split& split) {
  const auto& [north, south, west, east] = study.region.box;
  return fmt::format(R"(# Written by dart-import.
workdir: work
region: {{north: {}, south: {}, west: {}, east: {}, step: {}}}
catalog: {{times: times.txt}}
era5: {{source: files, path: era5, variables: [{}], margin: 0}}
himawari: {{source: files, path: himawari, band: {}, max_missing: 1}}
# The data set's own split. gap_hours: 24 would keep any one weather episode from lying on both sides of a cut.
split: {{val: "{}", test: "{}", gap_hours: 0}}
report: {{cases: ["2023-08-07T12:00", "2023-08-07T18:00"]}}
models:
  dart-coarse: {{arch: dart, grid: coarse}}
)",
                     north, south, west, east, study.region.step, fmt::join(study.era5.variables, ", "),
                     study.himawari.band, iso(split.val.front()), iso(split.test.front()));
}

void import_dataset(Stage& stage, const ImportOptions& options) {
  if (options.from.empty() || options.out.empty())
    throw InputError("name the data set's folder, and a new one with --out; see dart-import --help");
  stage.stand_alone();
  const Study& study = stage.study();
  const fs::path from = resolved(options.from);
  Samples samples;
  const Split split{list_split(from / "train", samples), list_split(from / "val", samples),
                    list_split(from / "test", samples)};
  const SampleGrids grids{study.era5.variables, Grid::on_lattice(study.region.box, kEra5Step),
                          study.region.grid()};
  const fs::path root = claim_study_folder(stage, options.out);

  const Json settings{{"grids", grids}, {"band", study.himawari.band}};
  std::vector<Job> jobs;
  std::map<std::string, std::vector<Time>> months;
  std::string times;
  for (const auto& [time, folder] : samples) {
    months[month_of(time)].push_back(time);
    times += iso(time) + "\n";
  }
  for (const auto& month : months) {
    Job& job = jobs.emplace_back(
        Job{.name = month.first, .settings = settings, .make = [&](Outputs& out) {
              write_month(grids, samples, month.second, root / "era5" / (month.first + ".nc"), out);
              for (const Time time : month.second)
                write_image(grids.target, time, study.himawari.band, samples.at(time).target(time),
                            root / "himawari" / (stamp(time) + ".nc"), out);
            }});
    for (const Time time : month.second) {
      job.inputs.insert(job.inputs.end(), {samples.at(time).predictor(time), samples.at(time).target(time)});
      job.settings["stamps"].push_back(stamp(time));
    }
  }
  jobs.push_back({.name = "times", .settings = {{"sha256", sha256(times)}}, .make = [&](Outputs& out) {
                    out.write(root / "times.txt", times);
                  }});
  write_study_folder(stage, "data set", std::move(jobs), study_file(study, split));
  if (std::min(split.val.front() - split.train.back(), split.test.front() - split.val.back()) <=
      std::chrono::hours{SplitSettings().gap_hours})
    warn(
        "its split cuts through a weather episode; split.gap_hours in pipeline.yaml can drop the scenes "
        "before each cut");
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  dart::ImportOptions options;
  return dart::run_stage({.name = "import",
                          .summary = "Makes a study of a data set as the DART paper's authors share it, "
                                     "{train,val,test}/STAMP_{predictor,target}.npy, with its own split.",
                          .example = "dart-import final_dataset --out study",
                          .sections = {"region"},
                          .options = {{"folder", &options.from, "The folder that holds train, val and test"},
                                      {"--out", &options.out, "A new folder for the study"}}},
                         argc, argv, [&](dart::Stage& stage) { dart::import_dataset(stage, options); });
}
