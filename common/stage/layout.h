#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "common/core/file.h"
#include "common/core/time.h"

namespace dart {

struct StageFolder {
  std::string_view stage;
  std::string_view folder;  ///< that it writes
  bool per_item = false;    ///< its items can be shared out
  bool downloads = false;
  bool per_model = false;
  bool makes_models = false;
  bool uses_device = false;
  bool in_study = true;  ///< false for one that works only in a forecast run's folder

  /// Whether it has work for a model that the stage `maker` makes.
  [[nodiscard]] bool serves(std::string_view maker) const {
    return per_model && (!makes_models || stage == maker);
  }
};

/// In an order that the DAG allows.
constexpr auto kStages = std::to_array<StageFolder>({
    {"catalog", "events"},
    {.stage = "era5", .folder = "era5", .per_item = true, .downloads = true},
    {.stage = "himawari", .folder = "himawari", .per_item = true, .downloads = true},
    {.stage = "observe", .folder = "observations", .per_item = true},
    {.stage = "nwp", .folder = "fields", .in_study = false},
    {"manifest", "manifest"},
    {.stage = "regrid", .folder = "samples", .per_item = true},
    {"normalize", "dataset"},
    {.stage = "train", .folder = "models", .per_model = true, .makes_models = true, .uses_device = true},
    {.stage = "baseline", .folder = "models", .per_model = true, .makes_models = true},
    {.stage = "tune", .folder = "ensembles", .per_model = true, .makes_models = true, .uses_device = true},
    {.stage = "predict", .folder = "predictions", .per_item = true, .per_model = true, .uses_device = true},
    {.stage = "calibrate", .folder = "calibration", .per_model = true},
    {.stage = "verify", .folder = "scores", .per_model = true},
    {"report", "report"},
    {.stage = "export", .folder = "products", .in_study = false},
});

/// The names of the stages for which one of those facts holds.
inline std::vector<std::string> stages_with(bool StageFolder::* fact) {
  std::vector<std::string> names;
  for (const StageFolder& stage : kStages) {
    if (stage.*fact) names.emplace_back(stage.stage);
  }
  return names;
}

/// Null for a name that is not a stage's.
inline const StageFolder* find_stage(std::string_view name) {
  const auto found = std::ranges::find(kStages, name, &StageFolder::stage);
  return found == kStages.end() ? nullptr : &*found;
}

/// The files of a folder of samples.
struct SampleFolder {
  fs::path root;

  [[nodiscard]] fs::path predictor(Time time) const { return root / (stamp(time) + "_predictor.npy"); }
  [[nodiscard]] fs::path target(Time time) const { return root / (stamp(time) + "_target.npy"); }
  [[nodiscard]] fs::path coarse(Time time) const { return root / (stamp(time) + "_coarse.npy"); }
  [[nodiscard]] fs::path members(Time time) const { return root / (stamp(time) + "_members.npy"); }
  [[nodiscard]] fs::path static_fields() const { return root / "static.npy"; }
  [[nodiscard]] fs::path grids() const { return root / "grids.json"; }
  [[nodiscard]] fs::path row_weights() const { return root / "row_weights.npy"; }
  [[nodiscard]] fs::path column_weights() const { return root / "column_weights.npy"; }
};

/// Where each file that passes between stages lies in a work folder.
struct Layout {
  fs::path root;

  [[nodiscard]] fs::path events() const { return root / "events/events.txt"; }
  [[nodiscard]] fs::path region() const { return root / "events/region.json"; }
  [[nodiscard]] fs::path era5(Time time) const { return root / "era5" / (month_of(time) + ".nc"); }
  [[nodiscard]] fs::path himawari(Time time) const { return root / "himawari" / (stamp(time) + ".nc"); }
  [[nodiscard]] fs::path observation(Time time) const {
    return root / "observations" / (stamp(time) + ".nc");
  }
  [[nodiscard]] fs::path static_fields() const { return root / "era5/static.nc"; }
  [[nodiscard]] fs::path manifest() const { return root / "manifest/manifest.csv"; }
  [[nodiscard]] fs::path excluded() const { return root / "manifest/excluded.csv"; }
  [[nodiscard]] fs::path notes() const { return root / "manifest/notes.txt"; }
  [[nodiscard]] fs::path attribution() const { return root / "manifest/attribution.json"; }
  [[nodiscard]] SampleFolder samples() const { return {root / "samples"}; }
  [[nodiscard]] fs::path stats() const { return root / "dataset/stats.json"; }
  [[nodiscard]] fs::path split() const { return root / "dataset/split.csv"; }
  [[nodiscard]] fs::path climatology() const { return root / "dataset/climatology.npy"; }
  [[nodiscard]] fs::path percentiles() const { return root / "dataset/percentiles.json"; }
  [[nodiscard]] fs::path cover() const { return root / "dataset/cover.csv"; }
  [[nodiscard]] fs::path rarity() const { return root / "dataset/rarity.csv"; }
  [[nodiscard]] fs::path model(const std::string& name) const {
    return root / "models" / name / "model.json";
  }
  [[nodiscard]] fs::path weights(const std::string& name) const {
    return root / "models" / name / "weights.safetensors";
  }
  [[nodiscard]] fs::path history(const std::string& name) const {
    return root / "models" / name / "history.csv";
  }
  [[nodiscard]] fs::path checkpoints() const { return root / "checkpoints"; }
  [[nodiscard]] fs::path checkpoint(const std::string& name) const {
    return checkpoints() / (name + ".safetensors");
  }
  [[nodiscard]] fs::path ensemble(const std::string& name) const {
    return root / "ensembles" / name / "ensemble.json";
  }
  [[nodiscard]] fs::path search(const std::string& name) const {
    return root / "ensembles" / name / "search.csv";
  }
  [[nodiscard]] fs::path noise_amplitudes(const std::string& name) const {
    return root / "ensembles" / name / "noise.npy";
  }
  [[nodiscard]] fs::path prediction(const std::string& name, std::string_view split, Time time) const {
    return root / "predictions" / name / split / (stamp(time) + ".npy");
  }
  [[nodiscard]] fs::path extreme_part(const std::string& name, Time time) const {
    return prediction(name, "extreme", time);
  }
  [[nodiscard]] fs::path quantile_map(const std::string& name) const {
    return root / "calibration" / name / "quantile_map.csv";
  }
  [[nodiscard]] fs::path ensemble_calibration(const std::string& name) const {
    return root / "calibration" / name / "ensemble.json";
  }
  [[nodiscard]] fs::path calibration_span(const std::string& name) const {
    return root / "calibration" / name / "span.json";
  }
  [[nodiscard]] fs::path provenance(const std::string& name) const {
    return root / "calibration" / name / "provenance.json";
  }
  [[nodiscard]] fs::path climatology_map(const std::string& name) const {
    return root / "calibration" / name / "climatology_map.csv";
  }
  [[nodiscard]] fs::path scores(const std::string& name) const { return root / "scores" / name; }
  [[nodiscard]] fs::path report() const { return root / "report/index.html"; }

  [[nodiscard]] fs::path forecasts() const { return root / "forecasts"; }

  /// Says which weather model a name in folders belongs to.
  [[nodiscard]] fs::path name_claim(const std::string& name) const {
    return forecasts() / ("source_" + name + ".txt");
  }

  /// A work folder of its own, for the images and scores of hindcasts.
  [[nodiscard]] fs::path hindcasts() const { return root / "hindcasts"; }
  [[nodiscard]] fs::path hindcast_runs(const std::string& source) const {
    return hindcasts() / ("runs_" + source + ".txt");
  }
  [[nodiscard]] fs::path lead_fit(const std::string& folder) const {
    return root / "calibration" / folder / "hindcast.json";
  }
  [[nodiscard]] fs::path records() const { return root / "records"; }

  /// The settings that a record names by their hash.
  [[nodiscard]] fs::path study(const std::string& hash) const {
    return records() / "studies" / (hash + ".json");
  }
  [[nodiscard]] fs::path last_outcome(const std::string& target) const {
    return root / "cache/outcomes" / target;
  }
};

/// Stands for a model's name in the paths of a calibration, for one source and one day of lead time.
inline std::string lead_calibration(const std::string& model, const std::string& source, int day) {
  return model + "/" + source + "/day-" + std::to_string(day);
}

/// The table of times, with reasons, that an ERA5 month or a scene could not supply.
inline fs::path absences_of(fs::path artifact) { return artifact.replace_extension(".absent.csv"); }

}  // namespace dart
